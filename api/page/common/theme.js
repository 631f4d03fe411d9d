// Light or dark: the system's, until the operator chooses.

const system = matchMedia("(prefers-color-scheme: dark)");

export function setUpTheme(toggle) {
  const apply = () => {
    const theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    document.documentElement.dataset.theme = theme;
    toggle.textContent = theme === "dark" ? "Light" : "Dark";
    dispatchEvent(new Event("theme"));
  };
  toggle.addEventListener("click", () => {
    localStorage.setItem("theme", toggle.textContent.toLowerCase());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
