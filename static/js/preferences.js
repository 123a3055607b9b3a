// Runs before the first paint, so that a dark page never flashes white.
(() => {
  const root = document.documentElement;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (systemIsDark.matches ? "dark" : "light");
  const applyTheme = () => {
    // Bootstrap reads the first, and the admin site the second.
    root.dataset.bsTheme = root.dataset.theme = localStorage.getItem("theme") ?? systemTheme();
    document.dispatchEvent(new Event("themechange"));
  };
  applyTheme();
  systemIsDark.addEventListener("change", applyTheme);

  document.addEventListener("click", ({ target }) => {
    if (!target.closest("[data-switch-theme]")) return;
    const theme = root.dataset.bsTheme === "dark" ? "light" : "dark";
    if (theme === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", theme);
    applyTheme();
  });

  const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
  document.cookie = `time_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
})();
