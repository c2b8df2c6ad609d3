import tseslint from "typescript-eslint";

export default tseslint.config(tseslint.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "no-restricted-syntax": [
      "error",
      {
        selector: ":matches(Identifier, JSXIdentifier)[name=/innerHTML|dangerouslySetInnerHTML/]",
        message: "Raw HTML allows injection by user-supplied strings. Render them as text nodes.",
      },
    ],
  },
});
