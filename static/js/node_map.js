// Tab stops once in each pool of the node map, and the arrow keys move from node to node.
document.addEventListener("keydown", (event) => {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step || event.altKey || event.metaKey || !event.target.matches(".map .cells a")) return;
  event.preventDefault();
  const cells = [...document.querySelectorAll(".map .cells a")];
  cells[cells.indexOf(event.target) + step]?.focus();
});

// On a narrow screen, the reason is below the map.
document.addEventListener("htmx:afterSettle", ({ detail }) => {
  if (detail.requestConfig?.elt.closest(".map")) document.getElementById("reason")?.scrollIntoView({ block: "nearest" });
});
