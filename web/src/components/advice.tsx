import { Snippet } from "./snippet";

/** Wraps the backtick-delimited spans of `text` in <code>. */
export const renderInlineCode = (text: string) =>
  text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? <code>{part}</code> : part));

/** The advice of `why`. Directives that no node can satisfy have no copy button. */
export function Advice(props: {
  paragraphs: string[];
  directives: string | null;
  fittingNodeCount?: number | null;
}) {
  return (
    <div class="advice">
      {props.paragraphs.map((paragraph) => (
        <p>{renderInlineCode(paragraph)}</p>
      ))}
      {props.directives &&
        (props.fittingNodeCount === 0 ? (
          <div class="snippet">
            <code>{props.directives}</code>
            <span class="badge danger">Fits no node</span>
          </div>
        ) : (
          <Snippet text={props.directives} />
        ))}
    </div>
  );
}
