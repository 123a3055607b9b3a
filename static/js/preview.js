// Files dropped on the text box are checked at once.
(() => {
  const form = document.getElementById("check");
  const { text, uploads } = form.elements;

  for (const name of ["dragover", "dragleave", "drop"]) {
    text.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      text.classList.toggle("is-target", name === "dragover");
      if (name !== "drop") return;
      uploads.files = event.dataTransfer.files;
      form.requestSubmit();
    });
  }

  // Pasted text goes as a file, which may be larger than a field.
  form.addEventListener("htmx:configRequest", ({ detail }) => {
    detail.formData.delete("text");
    if (text.value.trim()) detail.formData.append("uploads", new File([text.value], "The pasted text"));
  });

  // The answer to an earlier check must not pass for the answer to this one.
  form.addEventListener("htmx:afterRequest", ({ detail }) => {
    const answer = document.getElementById("answer");
    // On a phone it is below the form.
    if (detail.successful) return answer.firstElementChild.scrollIntoView({ block: "nearest" });
    const notice = Object.assign(document.createElement("p"), { className: "notice is-bad" });
    notice.textContent = `The check got no answer${detail.xhr.status ? ` (status ${detail.xhr.status})` : ""}.`;
    answer.replaceChildren(notice);
  });
})();
