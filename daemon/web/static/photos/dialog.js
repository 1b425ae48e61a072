// A form in a dialog. It stays open if saving fails, so that nothing typed is lost.

import { refresh } from "./grid.js";
import { fail, report } from "./notice.js";

// `save` makes the change, and returns what to tell the user.
export function ask(dialog, title, save) {
  const problem = dialog.querySelector(".problem");
  const button = dialog.querySelector(".primary");
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector(".cancel").onclick = () => dialog.close();
  problem.hidden = true;
  dialog.querySelector("form").onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      const outcome = await save();
      dialog.close();
      report(outcome);
      refresh();
    } catch (error) {
      const text = `Saving failed: ${error.message}`;
      if (!dialog.open) return fail(text);
      Object.assign(problem, { textContent: text, hidden: false });
      problem.scrollIntoView({ block: "nearest" });
    } finally {
      button.disabled = false;
    }
  };
  dialog.showModal();
}
