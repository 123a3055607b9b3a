// The menu on a phone.
(() => {
  const menuButton = document.querySelector(".menu-button");
  menuButton.addEventListener("click", () => {
    menuButton.ariaExpanded = String(menuButton.ariaExpanded !== "true");
  });
})();
