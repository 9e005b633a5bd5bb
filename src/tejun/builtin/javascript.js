// Runs a `javascript` step. The request comes on stdin and the answer goes to a file, so that
// nothing the code prints can mix with it. The block keeps these names from the step's code.
{
  const fs = require("node:fs");
  const vm = require("node:vm");

  const requestText = fs.readFileSync(0, "utf8");
  const { code, library, tag, answerFile } = JSON.parse(requestText);
  const { args } = JSON.parse(requestText, (key, value) =>
    typeof value === "string" && value.length > tag.length && value.startsWith(tag)
      ? BigInt(value.slice(tag.length))
      : value,
  );
  // Without this, JSON.stringify(args) would throw as soon as an id grew large.
  BigInt.prototype.toJSON = function () {
    return this.toString();
  };

  const encode = (answer) =>
    JSON.stringify(answer, function (key, value) {
      if (typeof this[key] === "bigint") return tag + value;
      if (value instanceof Map) return Object.fromEntries(value);
      return value instanceof Set ? [...value] : value;
    });

  const describe = (error) => {
    const line = /step-code:(\d+)/.exec(error?.stack ?? "");
    const text = error instanceof Error ? String(error) : require("node:util").format(error);
    return line ? `${text} (line ${line[1]} of the code)` : text;
  };

  const run = async () => {
    const source = `(async () => {${code}\n;return typeof main === "function" ? main : module.exports.main})`;
    try {
      new vm.Script(source, { filename: "step-code" }); // unlike eval, it says where a syntax error is
    } catch (error) {
      const isModule = /^\s*(import|export)\s/m.test(code);
      const hint = isModule ? "; write a plain `function main(args)`, and use require() or await import()" : "";
      return { refused: describe(error) + hint };
    }
    if (library) vm.runInThisContext(library.code, { filename: library.name });
    const main = await (0, eval)(`${source}\n//# sourceURL=step-code`)();
    if (typeof main !== "function") return { refused: "the code must define `function main(args)`" };
    return { result: await main(args) };
  };

  run()
    .then(encode)
    .catch((error) => encode({ thrown: describe(error) }))
    .then((answer) => {
      fs.writeFileSync(answerFile, answer);
      // Leave once the output is flushed: a timer or an open socket must not hold the step.
      process.stdout.write("", () => process.stderr.write("", () => process.exit(0)));
    });
}
