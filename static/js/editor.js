// Keeps what is typed in this page's history entry, so that Back and Reload bring it back.
(() => {
  const form = document.getElementById("editor");
  const saved = history.state?.typed;

  const remember = () => {
    const typed = [...new FormData(form)].filter(([name]) => name !== "csrfmiddlewaretoken");
    history.replaceState({ ...history.state, typed }, "");
  };

  const restore = async () => {
    const values = new FormData();
    for (const [name, value] of saved) values.append(name, value);
    for (const field of form.querySelectorAll("input, select")) {
      if (field.name === "csrfmiddlewaretoken") values.append(field.name, field.value);
      else if (field.type === "checkbox") field.checked = values.getAll(field.name).includes(field.value);
      else if (values.has(field.name) && !field.closest(".rows")) field.value = values.get(field.name);
    }
    // The server draws the rows, since their number may differ from the page's.
    values.append("action", "rows");
    await htmx.ajax("POST", location.href, { source: document.body, swap: "none", values });
  };

  const listen = () => {
    for (const type of ["input", "submit", "htmx:oobAfterSwap"]) form.addEventListener(type, remember);
  };
  addEventListener("load", () => (saved ? restore().finally(listen) : listen()));
})();
