// Keeps view state in the browser's history entry, so that Back and Forward restore it.
import { useEffect, useRef, useState } from "preact/hooks";
import type { Route } from "./router";

const RESTORE_TIMEOUT_MS = 10_000;

const readEntryValue = (key: string) => (history.state as Record<string, number> | null)?.[key];

const writeEntryValue = (key: string, value: number) =>
  history.replaceState({ ...(history.state as object | null), [key]: value }, "");

/** Like `useState`, but the initial value is the one that the history entry has for `key`. */
export function useHistoryState(key: string, defaultValue: number) {
  const [value, setValue] = useState(readEntryValue(key) ?? defaultValue);
  const saveValue = (newValue: number) => {
    writeEntryValue(key, newValue);
    setValue(newValue);
  };
  return [value, saveValue] as const;
}

/** Scrolls to `y` whenever the page is resized by loading, until the user acts. */
function restoreScroll(y: number, signal: AbortSignal) {
  const observer = new ResizeObserver(() => scrollTo(0, y));
  const stopObserving = () => observer.disconnect();
  observer.observe(document.body);
  for (const type of ["wheel", "pointerdown", "keydown"])
    addEventListener(type, stopObserving, { signal });
  signal.addEventListener("abort", stopObserving);
  setTimeout(stopObserving, RESTORE_TIMEOUT_MS);
}

/** Restores the scroll position of a revisited `route`. A new `pageKey` starts at the top. */
export function useScrollRestoration(route: Route, pageKey: string) {
  const pageKeyRef = useRef(pageKey);
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const savedY = readEntryValue("scrollY");
    history.scrollRestoration = "manual";
    if (savedY !== undefined) restoreScroll(savedY, signal);
    else if (pageKeyRef.current !== pageKey) scrollTo(0, 0);
    pageKeyRef.current = pageKey;
    for (const type of ["click", "submit", "pagehide"])
      addEventListener(type, () => writeEntryValue("scrollY", scrollY), { signal, capture: true });
    return () => controller.abort();
  }, [route]);
}
