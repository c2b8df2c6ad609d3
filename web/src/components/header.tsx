import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { TIME_ZONE } from "../format";
import { navigate } from "../router";
import type { SiteInfo } from "../types";

const root = document.documentElement;

function setTheme(theme: string) {
  root.dataset.theme = theme;
  dispatchEvent(new Event("theme"));
}

const THEME_STORAGE_KEY = "jobfit-theme";

// A browser may deny a saved page access to localStorage.
function loadTheme(): string | null {
  try {
    return localStorage.getItem(THEME_STORAGE_KEY);
  } catch {
    return null;
  }
}

function saveTheme(theme: string) {
  try {
    localStorage.setItem(THEME_STORAGE_KEY, theme);
  } catch {
    // Without localStorage, the theme lasts until the page is reloaded.
  }
}

const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
const applyPreferredTheme = () =>
  setTheme(loadTheme() ?? (darkSchemeQuery.matches ? "dark" : "light"));
darkSchemeQuery.addEventListener("change", applyPreferredTheme);
applyPreferredTheme();

function toggleTheme() {
  const theme = root.dataset.theme === "dark" ? "light" : "dark";
  saveTheme(theme);
  setTheme(theme);
}

export function Header({ site, children }: { site?: SiteInfo; children?: ComponentChildren }) {
  return (
    <header>
      <div class="navbar">
        <span class="brand">jobfit</span>
        {site?.title && <span class="site-title">{site.title}</span>}
        {children}
        {site?.viewer && (
          <span class="viewer">
            {site.viewer} · {site.role}
          </span>
        )}
        <button
          class="theme-toggle"
          onClick={toggleTheme}
          aria-label="Switch between light and dark"
        >
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
            <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
          </svg>
        </button>
      </div>
    </header>
  );
}

export function Footer() {
  return <footer class="muted">Dates and times are in {TIME_ZONE}</footer>;
}

export function SearchForm() {
  const inputRef = useRef<HTMLInputElement>(null);
  useEffect(() => {
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      inputRef.current?.select();
      inputRef.current?.focus();
    });
  }, []);
  const onSubmit = (event: Event) => {
    event.preventDefault();
    navigate({ page: "jobs", query: { q: inputRef.current?.value.trim(), days: "all" } });
  };
  return (
    <form role="search" onSubmit={onSubmit}>
      <input
        ref={inputRef}
        type="search"
        aria-label="Job id, user or name"
        placeholder="Job id, user or name"
      />
      <kbd aria-hidden="true">/</kbd>
    </form>
  );
}
