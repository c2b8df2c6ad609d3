// The route (page, period and filters) is in the URL fragment, so any proxy prefix works.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { embeddedData } from "./api";

export type Query = Record<string, string | undefined>;
export interface Route {
  page: string;
  query: Query;
}

export const PERIOD_PARAMETERS = ["days", "since", "until"];
export const FILTER_PARAMETERS = [
  "unit",
  "cluster",
  "queue",
  "account",
  "group",
  "user",
  "name",
  "host",
];

export const pickParameters = (query: Query, keys: string[]): Query =>
  Object.fromEntries(keys.map((key) => [key, query[key]]));

export function encodeQuery(query: Query): string {
  const definedEntries = Object.entries(query).filter(
    (entry): entry is [string, string] => !!entry[1],
  );
  return definedEntries.length ? `?${new URLSearchParams(definedEntries).toString()}` : "";
}

export const formatHref = ({ page, query }: Route) => `#/${page}${encodeQuery(query)}`;
export const navigate = (route: Route) => location.assign(formatHref(route));

export function parseLocation(): Route {
  const [, page = "", query] = /^#\/([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(parseLocation);
  useEffect(() => addEventListener("hashchange", () => setRoute(parseLocation())), []);
  return route;
}

/** Renders plain text if `to` is null, or in a saved page, which has no other routes. */
export function Link(props: { to: Route | null; children: ComponentChildren }) {
  return props.to && !embeddedData ? (
    <a href={formatHref(props.to)}>{props.children}</a>
  ) : (
    <>{props.children}</>
  );
}
