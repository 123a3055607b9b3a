// Runs in the page, beside axe. See tab.py.
window.audit = (() => {
  const COLOUR_RULES = ["color-contrast", "link-in-text-block"];

  async function run(context, options) {
    return axe.run(context, { elementRef: true, selectors: false, ...options });
  }

  function describe(violations, look) {
    return violations.map((each) => `${look}: ${each.id} at ${each.nodes[0].html.slice(0, 200)}`);
  }

  function hasText(element) {
    const isText = (node) => node.nodeType === Node.TEXT_NODE && node.data.trim();
    return element.matches("input, select, textarea") || [...element.childNodes].some(isText);
  }

  // All that the colour rules depend on: the element's type, and what lies behind and around it.
  function colouring(element) {
    const own = getComputedStyle(element);
    const parts = [element.tagName, own.color, own.fontSize, own.fontWeight, own.textDecorationLine];
    if (element.matches("a")) {
      parts.push(element.parentElement.tagName, getComputedStyle(element.parentElement).color);
    }
    for (let layer = element; layer; layer = layer.parentElement) {
      const { backgroundColor, opacity, filter } = getComputedStyle(layer);
      if (backgroundColor !== "rgba(0, 0, 0, 0)" || opacity !== "1" || filter !== "none") {
        parts.push(backgroundColor, opacity, filter);
      }
    }
    return parts.join();
  }

  // Contrast is most of axe's cost, so a colouring that has passed once is not measured again.
  async function checkColours(theme, passed) {
    document.documentElement.dataset.bsTheme = theme;
    document.getAnimations().forEach((each) => each instanceof CSSTransition && each.finish());
    const shown = [...document.body.querySelectorAll("*")].filter(
      (each) => hasText(each) && each.checkVisibility() && !each.matches(".visually-hidden, option"),
    );
    const fresh = shown.filter((each) => !passed.has(colouring(each)));
    if (!fresh.length) return [];
    const results = await run(fresh, { runOnly: COLOUR_RULES });
    const measured = results.passes.find((rule) => rule.id === "color-contrast")?.nodes ?? [];
    if (!results.violations.length) measured.forEach((node) => passed.add(colouring(node.element)));
    return describe(results.violations, theme);
  }

  return {
    async wide(passedBefore) {
      const passed = new Set(passedBefore);
      const rules = Object.fromEntries(COLOUR_RULES.map((id) => [id, { enabled: false }]));
      const found = describe((await run(document, { rules, resultTypes: ["violations"] })).violations, "wide");
      for (const theme of ["dark", "light"]) found.push(...(await checkColours(theme, passed)));
      return { found, passed: [...passed] };
    },

    // What a narrow screen changes: parts begin to scroll, and labels are hidden.
    async narrow() {
      const runOnly = ["scrollable-region-focusable", "button-name", "link-name", "page-has-heading-one"];
      return describe((await run(document, { runOnly, resultTypes: ["violations"] })).violations, "narrow");
    },
  };
})();
