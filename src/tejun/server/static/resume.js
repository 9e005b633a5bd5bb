// The dialog before a resume: what it would repeat and reuse, what has changed, or why it cannot be done.

// Resolves to the choices to add to the request, or to null if the person thinks better of it.
export async function askAboutResume(choices, { ok, answer }) {
  if (answer.findings) return ask("The run cannot go on until this is mended", answer.findings.map(finding), []);
  if (answer.needs?.field === "from") {
    const ways = answer.needs.values.map((path) => [`Run again from ${path}`, { from: path }]);
    return ask("The run cannot simply go on", [sentence(answer.needs.why)], ways);
  }
  if (!ok || !(choices.from || answer.warnings.length || answer.changed_env.length)) return {};
  const verb = choices.from ? "Run again" : "Resume";
  const body = [
    ...answer.warnings.map((warning) => sentence(warning, "warning")),
    ...answer.changed_env.map((name) => sentence(`the environment variable \`${name}\` has another value than when the run started`, "warning")),
    ...steps("Runs again", answer.again),
    ...steps("Is reused", answer.reused),
    make("p", "muted", "If a reused step gets other inputs this time, it runs again too, unless it has acted."),
  ];
  const withEnv = [[`${verb} with the old values`, {}], [`${verb} with the new values`, { new_env: true }]];
  const title = choices.from ? `Run again from ${choices.from}?` : "Resume this run?";
  return ask(title, answer.reused.length ? body : body.slice(0, -1), answer.changed_env.length ? withEnv : [[verb, {}]]);
}

function ask(title, body, ways) {
  const dialog = document.getElementById("resume");
  const button = (label, value) => Object.assign(make("button", value && "primary", label), { value });
  document.getElementById("resume-title").textContent = title;
  document.getElementById("resume-body").replaceChildren(...body);
  const buttons = [button(ways.length ? "Not now" : "Close", ""), ...ways.map(([label]) => button(label, label))];
  buttons[0].autofocus = true;
  document.getElementById("resume-answers").replaceChildren(...buttons);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(new Map(ways).get(dialog.returnValue) ?? null);
  });
}

function steps(heading, listed) {
  const item = ({ paths, times, note }) => {
    const more = times > paths.length ? ` and ${(times - paths.length).toLocaleString("en")} more` : "";
    return make("li", "", make("b", "", paths.join(", ")), more, note && make("span", note.endsWith("acts again") ? "problem" : "muted", ` · ${note}`));
  };
  return listed.length ? [make("section", "", make("h3", "", heading), make("ul", "", ...listed.map(item)))] : [];
}

function finding({ file, line, column, message, excerpt, hint }) {
  const place = line ? `${file}:${line}:${column}` : file;
  return make("pre", "excerpt", [`${place}: ${message}`, excerpt, hint].filter(Boolean).join("\n"));
}

// The server's messages start in lower case, end without a stop, and put code between backticks.
function sentence(message, className = "") {
  const parts = `${message[0].toUpperCase()}${message.slice(1)}.`.split("`");
  return make("p", className, ...parts.map((part, position) => (position % 2 ? make("code", "", part) : part)));
}

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}
