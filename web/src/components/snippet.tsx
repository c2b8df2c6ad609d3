import { useRef, useState } from "preact/hooks";

/** Keeps each word on one line where it fits, since a browser would break "--since" at a hyphen. */
const renderWords = (text: string) =>
  text.split(/(\S+)/).map((part, i) => (i % 2 ? <span>{part}</span> : part));

/** Shows `text` with a copy button. */
export function Snippet({ text }: { text: string }) {
  const codeRef = useRef<HTMLElement>(null);
  const [label, setLabel] = useState("Copy");
  const copyText = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setLabel("Copied");
    } catch {
      // The Clipboard API is unavailable over plain HTTP, except on localhost.
      getSelection()?.selectAllChildren(codeRef.current!);
      setLabel("Selected");
    }
    setTimeout(() => setLabel("Copy"), 2000);
  };
  return (
    <div class="snippet">
      <code ref={codeRef}>{renderWords(text)}</code>
      <button onClick={() => void copyText()} aria-live="polite">
        {label}
      </button>
    </div>
  );
}
