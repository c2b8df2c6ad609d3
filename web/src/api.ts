import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { EmbeddedData, SiteInfo } from "./types";

/** Null unless this page was saved with --html. */
export const embeddedData = JSON.parse(
  document.getElementById("data")?.textContent ?? "",
) as EmbeddedData | null;

/** Absent in a saved page. A change of its `version` makes every `useFetch` refetch. */
export const SiteContext = createContext<SiteInfo | undefined>(undefined);

// The token is not in a cookie, because browsers send cookies to every port of a host.
const token = new URLSearchParams(location.search).get("token");

const RETRY_EVENT = "jobfit-retry";
const RECONNECT_SECONDS = 3;

/** The request did not reach jobfit, so repeating it costs the server nothing. */
class ConnectionError extends Error {}

export const SIGN_IN_MESSAGE =
  "a proxy responded instead of jobfit: your sign-in may have expired, so reload the page";

export async function fetchJson<T>(apiPath: string, signal?: AbortSignal): Promise<T> {
  const headers: HeadersInit = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${apiPath}`, { headers, signal, redirect: "manual" }).catch(
    () => {
      throw new ConnectionError("the server does not answer: is jobfit serve still running?");
    },
  );
  const contentType = response.headers.get("Content-Type") ?? "";
  if (response.ok && contentType.startsWith("application/json"))
    return (await response.json()) as T;
  if (!response.ok && contentType.startsWith("text/plain"))
    throw new Error((await response.text()) || response.statusText);
  throw new ConnectionError(
    response.status >= 500
      ? `the proxy cannot reach jobfit (status ${response.status})`
      : SIGN_IN_MESSAGE,
  );
}

/** Makes every `useFetch` whose last request failed send it again. */
export const retryFailedRequests = () => dispatchEvent(new Event(RETRY_EVENT));

export interface FetchState<T> {
  data?: T;
  error?: string;
  /** Whether `data` and `error` belong to a previous `apiPath`. */
  isStale: boolean;
}

/** Fetches `apiPath`. `getPollSeconds` returns the delay before a refetch, or null for none. */
export function useFetch<T>(
  apiPath: string,
  getPollSeconds?: (data?: T) => number | null,
): FetchState<T> {
  const storeVersion = useContext(SiteContext)?.version;
  const [state, setState] = useState<{ apiPath?: string; data?: T; error?: string }>({});
  useEffect(() => {
    const controller = new AbortController();
    let timer: number | undefined;
    let hasFailed = false;
    const handleResult = (result: { data?: T; error?: string }, retrySeconds?: number) => {
      if (controller.signal.aborted) return;
      hasFailed = result.error !== undefined;
      setState((previous) => ({
        ...(getPollSeconds && { data: previous.data }),
        apiPath,
        ...result,
      }));
      const delaySeconds = retrySeconds ?? getPollSeconds?.(result.data);
      if (delaySeconds) timer = window.setTimeout(sendRequest, delaySeconds * 1000);
    };
    const sendRequest = () => {
      clearTimeout(timer);
      hasFailed = false;
      fetchJson<T>(apiPath, controller.signal).then(
        (data) => handleResult({ data }),
        (error: Error) =>
          handleResult(
            { error: error.message },
            error instanceof ConnectionError ? RECONNECT_SECONDS : undefined,
          ),
      );
    };
    addEventListener(RETRY_EVENT, () => hasFailed && sendRequest(), { signal: controller.signal });
    sendRequest();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [apiPath, storeVersion]);
  return { ...state, isStale: state.apiPath !== apiPath };
}
