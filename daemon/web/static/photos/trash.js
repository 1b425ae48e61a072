// Moving to the trash and back, undoing that, and emptying it.

import { counted, element } from "./common.js";
import { refresh } from "./grid.js";
import { listIds, listing, onLoad } from "./listing.js";
import { act, fail, report } from "./notice.js";
import { select, selectNone } from "./selection.js";
import { change, inTrash, post } from "./server.js";

const empty = element("empty");
// The whole trash as it was listed, which is all that emptying may delete.
let listed = [];

// `name` stands for the items in messages. `moved` and `undone` run once the grid shows each change.
export function move(ids, name, moved, undone) {
  const run = (trashing, then, undo) =>
    act(`${trashing ? "Trashing" : "Restoring"} ${name}`, async () => {
      await change(trashing ? "trash" : "restore", { ids });
      select(ids, false);
      await refresh();
      await then?.()?.catch(() => {}); // The move itself is done, and must be reported as done.
      report(trashing ? `Moved ${name} to the trash.` : `Restored ${name}.`, undo);
    });
  return run(!inTrash, moved, () => run(inTrash, undone));
}

async function listTrash({ version }) {
  if (version === listing.version) return;
  const wanted = listing.version;
  empty.disabled = true;
  const ids = await listIds().catch((error) => fail(`Listing the trash failed: ${error.message}`));
  if (!ids || wanted !== listing.version) return;
  listed = ids;
  empty.disabled = !ids.length;
}

function emptyTrash() {
  const ids = listed;
  if (!confirm(`Delete the ${counted(ids.length)} listed here, on every device, for good?`)) return;
  act("Emptying the trash", async () => {
    report((await post("empty-trash", {}, { ids })).report);
    selectNone();
    await refresh();
  });
}

if (empty) {
  empty.onclick = emptyTrash;
  onLoad(listTrash);
}
