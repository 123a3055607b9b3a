// The menu on a phone, and the keyboard search.
(() => {
  const menuButton = document.querySelector(".menu-button");
  menuButton.addEventListener("click", () => {
    menuButton.ariaExpanded = String(menuButton.ariaExpanded !== "true");
  });

  const dialog = document.getElementById("search");
  const input = dialog.querySelector("input");
  const openSearch = () => {
    if (!dialog.open) dialog.showModal();
    input.select();
  };
  document.querySelector(".search-button").addEventListener("click", openSearch);
  // Going back can restore the page as it was left.
  addEventListener("pagehide", () => dialog.close());

  document.addEventListener("keydown", (event) => {
    const typing = event.target.closest("input, textarea, select");
    const modified = event.ctrlKey || event.metaKey;
    if (modified ? event.key === "k" : event.key === "/" && !typing) {
      event.preventDefault();
      openSearch();
    }
  });

  dialog.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      const stops = [input, ...dialog.querySelectorAll(".hits a")];
      stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
    } else if (event.key.length === 1 || event.key === "Backspace") {
      input.focus();
    }
  });
})();
