// Copies a block of text. Where the clipboard is closed to pages, as on plain HTTP, it is selected instead.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const block = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(block);
  await navigator.clipboard?.writeText(block.textContent).then(() => (button.textContent = "Copied"), () => {});
});
