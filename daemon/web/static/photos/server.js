// Calls to `ramet web`.

export const asked = new URLSearchParams(location.search);
export const inTrash = Boolean(asked.get("trash"));

export const address = (path, values) => `${path}?${new URLSearchParams({ space: asked.get("space"), ...values })}`;

export async function get(path, values, options = {}) {
  const answer = await fetch(address(path, values), { ...options, headers: { Accept: "application/json" } })
    .then((response) => response.json())
    .catch(() => ({ error: "`ramet web` gave no answer. If it was started again, open its new address." }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

export const post = (path, values, given) =>
  get(path, values, { method: "POST", body: new URLSearchParams({ arguments: JSON.stringify(given) }) });

export const change = (method, given) => post("photo-change", { method }, given);

// A page of the open album, trash or search.
export const list = (values) => get("photo-items", { ...Object.fromEntries(asked), ...values });
