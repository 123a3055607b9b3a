// Shows a slow form's progress line once it is sent, and hides it again after Back.
addEventListener("submit", (event) => {
  if (event.target.matches("[data-busy]")) event.target.querySelector(".busy").hidden = false;
});
addEventListener("pageshow", () => {
  for (const line of document.querySelectorAll("[data-busy] .busy")) line.hidden = true;
});
