import type { TimeStep } from "./types";

export const UNKNOWN_PLACEHOLDER = "–";

const makeNumberFormat = (options: Intl.NumberFormatOptions) =>
  new Intl.NumberFormat("en", options);
const integerFormat = makeNumberFormat({ maximumFractionDigits: 0 });
const compactFormat = makeNumberFormat({ notation: "compact", maximumSignificantDigits: 3 });
const threeDigitFormat = makeNumberFormat({ maximumSignificantDigits: 3 });

/** Wraps `format` so that null and undefined give UNKNOWN_PLACEHOLDER. */
const makeNullableFormatter =
  (format: (value: number) => string) => (value: number | null | undefined) =>
    value == null ? UNKNOWN_PLACEHOLDER : format(value);

export const formatNumber = makeNullableFormatter((value) => integerFormat.format(value));
export const formatCompact = makeNullableFormatter((value) =>
  Math.abs(value) < 0.005 && value !== 0
    ? "<0.01"
    : compactFormat.format(Math.round(value * 100) / 100),
);
export const formatPercent = makeNullableFormatter(
  (value) => `${integerFormat.format(value * 100)}%`,
);
export const formatPrecisePercent = makeNullableFormatter(
  (value) => `${(value * 100).toFixed(1)}%`,
);
export const formatCount = (value: number, noun: string) =>
  `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;

export const formatBytes = makeNullableFormatter((value) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const exponent = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** exponent;
  const format = scaled < 1000 ? threeDigitFormat : integerFormat;
  return value === 0 ? "0" : `${format.format(scaled)} ${units[exponent]}`;
});

export const formatDuration = makeNullableFormatter((seconds) => {
  if (seconds < 120) return `${threeDigitFormat.format(Math.round(seconds * 100) / 100)} s`;
  if (seconds < 7200) return `${threeDigitFormat.format(seconds / 60)} min`;
  const hours = seconds / 3600;
  return `${(hours < 1000 ? threeDigitFormat : integerFormat).format(hours)} h`;
});

function isKnownTimeZone(timeZone: string) {
  try {
    return !!new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    return false;
  }
}

/** The server's zone, which filters use too: its name if the browser knows it, else its offset. */
export const TIME_ZONE =
  document
    .querySelector<HTMLMetaElement>("meta[name=time-zone]")
    ?.content.split(" ")
    .find(isKnownTimeZone) ?? "UTC";

const makeDateFormatter = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat("en-GB", { ...options, timeZone: TIME_ZONE });
  return makeNullableFormatter((seconds) => format.format(seconds * 1000));
};
export const formatDate = makeDateFormatter({ dateStyle: "medium" });
export const formatDateTime = makeDateFormatter({ dateStyle: "medium", timeStyle: "short" });
export const parseEpochSeconds = (time: string | null) => (time ? Date.parse(time) / 1000 : null);

const isoDateFormat = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeZone: TIME_ZONE });

/** Returns the date of `seconds` in TIME_ZONE, as 2027-01-31. */
export const formatIsoDate = (seconds: number) => isoDateFormat.format(seconds * 1000);

/** Formats `seconds` as the API formats times, as 2027-01-31T12:00:00Z. */
export const formatUtcTime = (seconds: number) =>
  new Date(seconds * 1000).toISOString().replace(".000", "");

const formatDay = makeDateFormatter({ day: "numeric", month: "short" });
const formatMonth = makeDateFormatter({ month: "short", year: "numeric" });

/** Formats the period that begins at `start`. */
export const PERIOD_FORMATTERS: Record<TimeStep, (start: number) => string> = {
  hour: makeDateFormatter({ day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" }),
  day: formatDay,
  week: formatDay,
  month: formatMonth,
};

export const toSentenceCase = (code: string) =>
  code.charAt(0).toUpperCase() + code.slice(1).toLowerCase().replaceAll("_", " ");
