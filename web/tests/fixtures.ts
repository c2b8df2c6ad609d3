import { readFileSync } from "node:fs";

/** Returns the keyword arguments of `run_browser_spec` in tests/support/browser.py. */
export const getFixtures = <Fixtures>() =>
  JSON.parse(readFileSync(process.env.JOBFIT_FIXTURES ?? "", "utf8")) as Fixtures & {
    chromium: string;
    directory: string;
  };
