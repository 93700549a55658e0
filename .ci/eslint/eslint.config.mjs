import {readdirSync, readFileSync} from "node:fs";
import js from "@eslint/js";
import globals from "globals";

// The page's files are joined into one script, so each sees what the others declare.
const directory = "output/page";
const files = readdirSync(directory).filter(name => name.endsWith(".js")).map(name => `${directory}/${name}`);

function declaredIn(file) {
  const declarations = readFileSync(file, "utf8").matchAll(/^(const|let|function|class) (.*)/gm);
  return [...declarations].flatMap(([, keyword, rest]) => {
    const names = keyword === "function" || keyword === "class" ? rest.match(/^[\w$]+/) : rest.match(/(?<=^|, )[\w$]+(?= = |[,;])/g);
    return names.map(name => [name, keyword === "let" ? "writable" : "readonly"]);
  });
}

export default files.map(file => ({
  files: [file],
  languageOptions: {
    sourceType: "script",
    parserOptions: {ecmaFeatures: {impliedStrict: true}},
    globals: {...globals.browser, ...Object.fromEntries(files.filter(other => other !== file).flatMap(declaredIn))},
  },
  rules: {...js.configs.recommended.rules, "no-unused-vars": ["error", {vars: "local"}], "eqeqeq": "error", "no-var": "error"},
}));
