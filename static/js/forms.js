// Guards for every form: one click sends it once, and a field that stops it is never out of sight.
(() => {
  // A form whose answer is a download, or never comes, can be sent again after this long.
  const RESEND_AFTER_MS = 10_000;
  let sentAt = new WeakMap();

  addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.getAttribute("method")?.toLowerCase() !== "post") return;
    const wait = form.matches("[data-busy]") ? 6 * RESEND_AFTER_MS : RESEND_AFTER_MS;
    const button = event.submitter ?? form;
    if (sentAt.has(button) && event.timeStamp - sentAt.get(button) < wait) event.preventDefault();
    else sentAt.set(button, event.timeStamp);
  });
  addEventListener("pageshow", () => (sentAt = new WeakMap()));

  // The browser refuses a form with an invalid field, but can point at the field only if it is shown.
  const reveal = ({ target }) => {
    for (let part = target; part && part !== target.form; part = part.parentElement) {
      if (part.matches("details")) part.open = true;
      if (getComputedStyle(part).display === "none") part.style.setProperty("display", "block", "important");
    }
  };
  addEventListener("invalid", reveal, true);

  addEventListener("change", ({ target }) => {
    if (target.name !== "all_clusters" || !target.checked) return;
    for (const box of target.form.querySelectorAll('[name="clusters"]:checked')) box.checked = false;
  });
})();
