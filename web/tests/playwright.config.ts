import { defineConfig } from "@playwright/test";
import { getFixtures } from "./fixtures";

const fixtures = getFixtures();

export default defineConfig({
  outputDir: `${fixtures.directory}/playwright`,
  reporter: "list",
  workers: 1,
  timeout: 180_000,
  expect: { timeout: 30_000 },
  use: {
    timezoneId: "America/Los_Angeles",
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: { executablePath: fixtures.chromium, args: ["--disable-gpu", "--disable-quic"] },
  },
});
