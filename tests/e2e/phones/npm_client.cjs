// Reads [phone, calls] from standard input, makes the calls with the webdav package, and prints their results.
// The address is the door's root, as in Remotely Save.
const { readFileSync } = require("node:fs");

async function main() {
  const { createClient } = await import(require.resolve("webdav"));
  const [phone, calls] = JSON.parse(readFileSync(0, "utf8"));
  const client = createClient(new URL(phone.url).origin, { username: phone.user, password: phone.password });
  const results = [];
  for (const [method, ...values] of calls) {
    results.push(await client[method](...values));
  }
  console.log(JSON.stringify(results));
}

main();
