// A live page fetches itself and is morphed in place, which keeps focus, scroll and selection.
(() => {
  const KEPT = "form[data-edited], [data-keep]";
  const poller = document.getElementById("live");
  const offline = document.getElementById("offline");
  let answeredAt = new Date();

  Object.assign(Idiomorph.defaults.callbacks, {
    beforeNodeMorphed: (node) => !node.matches?.(KEPT),
    beforeNodeRemoved: (node) => !node.matches?.("form[data-edited], :has(form[data-edited])"),
    beforeAttributeUpdated: (name) => name !== "open",
  });

  // Filters are sent as they are typed, so the server's copy of them is the one to show.
  document.addEventListener("input", ({ target }) => {
    if (target.form?.id !== "filters") target.form?.setAttribute("data-edited", "");
  });
  document.addEventListener("htmx:configRequest", ({ target, detail }) => {
    if (target.id !== "filters") return;
    for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
  });

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (event.target === poller && document.hidden) event.preventDefault();
  });
  document.addEventListener("visibilitychange", () => poller && htmx.trigger(poller, "refresh"));

  document.addEventListener("htmx:beforeSwap", ({ target, detail }) => {
    const login = document.body.dataset.loginUrl;
    if (new URL(detail.xhr.responseURL).pathname === login) {
      detail.shouldSwap = false;
      location.assign(`${login}?${new URLSearchParams({ next: location.pathname + location.search })}`);
    } else if (target.id === "page" && [403, 404].includes(detail.xhr.status)) {
      location.reload();
    }
  });

  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (!detail.successful) return;
    answeredAt = new Date();
    offline.hidden = true;
  });
  const showOffline = () => {
    offline.querySelector("time").textContent = answeredAt.toLocaleTimeString();
    offline.hidden = false;
  };
  document.addEventListener("htmx:sendError", showOffline);
  document.addEventListener("htmx:timeout", showOffline);
  document.addEventListener("htmx:responseError", ({ detail }) => detail.xhr.status >= 500 && showOffline());
})();
