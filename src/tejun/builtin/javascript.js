// Runs a `javascript` step. The request comes on stdin and the answer goes to a file, so that
// nothing the code prints can mix with it. The block keeps these names from the step's code.
{
  const fs = require("node:fs");
  const vm = require("node:vm");

  const PLAIN_KINDS = ["Undefined", "Null", "Boolean", "Number", "String", "Array", "Object"];
  class UnfitResult extends Error {}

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

  // JSON.stringify alone would turn what JSON lacks into {} or null without a word.
  const toData = (key, value) => {
    if (typeof value === "bigint") return tag + value;
    if (value instanceof ArrayBuffer) value = new Uint8Array(value);
    if (value instanceof Uint8Array) return { [tag]: Buffer.from(value).toString("base64") };
    if (value instanceof Error) return String(value);
    if (value instanceof Set || (ArrayBuffer.isView(value) && value[Symbol.iterator])) return [...value];
    if (value instanceof Map && ![...value.keys()].some((each) => each instanceof Object)) {
      return Object.fromEntries(value);
    }
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    const isInvalid = ["Number", "Date"].includes(kind) && !Number.isFinite(Number(value));
    if (!isInvalid && (PLAIN_KINDS.includes(kind) || typeof value.toJSON === "function")) return value;
    const what = isInvalid ? String(value) : kind === "Map" ? "a Map with objects as keys" : `a value of type ${kind}`;
    throw new UnfitResult(`"${key}" in the result is ${what}, which is not data; return null or a JSON value there`);
  };

  // Each promise leaves a mark in the text, and what it gives takes that place.
  const encode = async (answer, name = "") => {
    const promised = [];
    const text = JSON.stringify(answer, function (key, asJson) {
      const value = this[key];
      if (typeof value?.then === "function") {
        promised.push(Promise.resolve(value).then((given) => encode(given, key)));
        return `${tag}@${promised.length - 1}`;
      }
      const data = toData(key || name, value);
      return data === value ? asJson : data;
    });
    const texts = await Promise.all(promised);
    return (text ?? "null").replace(new RegExp(`"${tag}@(\\d+)"`, "g"), (_, position) => texts[position]);
  };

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
    const result = await main(args);
    delete Buffer.prototype.toJSON; // It would make an array of every byte, only for us to drop it.
    return { result };
  };

  run()
    .then(encode)
    .catch((error) => encode({ thrown: error instanceof UnfitResult ? error.message : describe(error) }))
    .then((answer) => {
      fs.writeFileSync(answerFile, answer);
      // Leave once the output is flushed: a timer or an open socket must not hold the step.
      process.stdout.write("", () => process.stderr.write("", () => process.exit(0)));
    });
}
