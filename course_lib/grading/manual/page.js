"use strict";
const $ = (id) => document.getElementById(id);
const address = new URLSearchParams(location.search);
const TYPING_PAUSE = 400; // milliseconds
let overview, shown, conflict, timer;
let queue = Promise.resolve(); // one request at a time, so that a mark never lands on another student

function inTurn(task) {
  queue = queue.then(() => task()).catch((error) => say(error.message, true));
}

async function ask(action, body = {}) {
  const request = {
    method: "POST",
    headers: { "X-Token": address.get("token") },
    body: JSON.stringify({ question: overview?.question, names: !$("hide").checked, ...body }),
  };
  const response = await fetch(`api/${action}`, request).catch(() => {
    throw new Error("Not saved: `course mark` has stopped. Start it again.");
  });
  const reply = await response.json();
  if (reply.error) throw new Error(reply.error);
  return reply;
}

function say(text, isBad = false) {
  $("status").textContent = text;
  $("status").className = isBad ? "bad" : "";
}

function element(tag, text, onClick) {
  return Object.assign(document.createElement(tag), { textContent: text, onclick: onClick });
}

const typed = () => ({ score: $("score").value, comment: $("comment").value });
const isUnsaved = () => Boolean(shown) && JSON.stringify(typed()) !== JSON.stringify(shown.typed);
const place = () => overview.students.findIndex((student) => student.key === shown?.key);
const nameOf = (index) => overview.students[index]?.name ?? `Student ${index + 1}`;

async function refresh(question = overview?.question) {
  const before = overview && overview.question === question ? overview.comments.map(String) : [];
  overview = await ask("overview", { question });
  // A comment keeps its number while it is in use.
  const rank = (pair) => (before.includes(String(pair)) ? before.indexOf(String(pair)) : before.length);
  overview.comments.sort((a, b) => rank(a) - rank(b));
  document.title = $("homework").textContent = `Marking ${overview.homework}`;
  $("question").replaceChildren(...overview.questions.map((each) => {
    const progress = each.by_hand ? `${each.done} of ${each.count}` : `automatic, ${each.count - each.done} flagged`;
    return new Option(`${each.title} (${progress})`, each.name, false, each.name === overview.question);
  }));
  const { done, count, by_hand } = overview.questions.find((each) => each.name === overview.question);
  Object.assign($("progress"), { max: count || 1, value: done });
  $("done").textContent = `${done} of ${count} ${by_hand ? "marked" : "need no look"}`;
  $("rubric-title").hidden = !by_hand;
  $("text").innerHTML = overview.text; // made by the server, which escapes what people wrote
  $("rubric").innerHTML = overview.rubric;
  $("warnings").replaceChildren(...overview.warnings.map((text) => element("li", text)));
  $("comments").replaceChildren(...overview.comments.map(([score, comment], index) =>
    element("button", `${index + 1}. ${score && `[${score}] `}${comment}`, () => reuse(index))));
  listStudents();
}

function listStudents() {
  $("students").replaceChildren(...overview.students.map((student, index) => {
    const button = element("button", nameOf(index), () => leaveFor(() => show(index)));
    button.append(element("span", `${student.flags.length ? "⚑ " : ""}${student.score || (student.automatic ?? "")}`));
    button.className = student.done ? "done" : "";
    if (index === place()) button.setAttribute("aria-current", "true");
    return button;
  }));
  $("students").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  $("who").textContent = shown ? nameOf(place()) : "Nobody has handed this in.";
}

async function show(index) {
  const student = overview.students[index];
  if (!student) return;
  // What is typed while an answer loads would belong to neither student.
  $("score").readOnly = $("comment").readOnly = true;
  try {
    shown = await ask("answer", { key: student.key });
  } finally {
    $("score").readOnly = $("comment").readOnly = false;
  }
  $("answer").innerHTML = shown.answer || "<p>No text or code was added here. For a task about the whole notebook, open its file.</p>";
  $("experiments").innerHTML = shown.experiments;
  $("more").hidden = !shown.experiments;
  $("flags").replaceChildren(...shown.flags.map((text) => element("li", text)));
  $("points").textContent = `of ${overview.points}${shown.automatic === null ? "" : `; the grader gave ${shown.automatic}`}`;
  $("score").value = shown.score;
  $("comment").value = shown.comment;
  shown.typed = typed();
  $("conflict").hidden = true;
  $("main").scrollTop = 0;
  listStudents();
  $("score").focus();
  $("score").select();
}

async function save(evenIfUnchanged = false) {
  clearTimeout(timer);
  if (!isUnsaved() && !evenIfUnchanged) return true;
  const sent = typed();
  const { score, comment, version } = shown;
  const reply = await ask("mark", { key: shown.key, typed: sent, seen: { score, comment, version } });
  conflict = reply.conflict;
  $("conflict").hidden = !conflict;
  if (conflict) {
    $("insist").hidden = conflict.version !== version;
    $("theirs").textContent = conflict.version !== version
      ? "The student has handed in another answer since this one was shown."
      : `This mark was changed elsewhere, to ${conflict.score || "no score"} and "${conflict.comment}".`;
    say("Not saved.", true);
    return false;
  }
  Object.assign(shown, { score: reply.score, comment: reply.comment, typed: sent });
  say(reply.note || "Saved.", Boolean(reply.note));
  await refresh();
  return save(); // whatever was typed meanwhile
}

function leaveFor(task) {
  inTurn(async () => { if (await save()) await task(); });
}

function nextToMark() {
  const count = overview.students.length, from = place();
  for (let step = 1; step <= count; step++) {
    if (!overview.students[(from + step) % count].done) return (from + step) % count;
  }
  return from + 1;
}

function reuse(index) {
  const [score, comment] = overview.comments[index] ?? [];
  if (comment === undefined || $("score").readOnly) return;
  $("comment").value = comment;
  $("score").value = score || $("score").value;
  $("score").focus();
  inTurn(save);
}

async function openQuestion(name) {
  shown = undefined;
  $("answer").textContent = $("experiments").textContent = "";
  await refresh(name);
  await show(Math.max(0, overview.students.findIndex((student) => !student.done)));
}

for (const input of [$("score"), $("comment")]) {
  input.addEventListener("input", () => {
    say("");
    clearTimeout(timer);
    timer = setTimeout(() => inTurn(save), TYPING_PAUSE);
  });
  input.addEventListener("change", () => inTurn(save));
}
document.addEventListener("keydown", (event) => {
  const inComment = event.target === $("comment"), digit = event.code.match(/^Digit([1-9])$/);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter" && (inComment ? event.ctrlKey || event.metaKey : event.target === $("score"))) {
    // Enter on a flagged mark confirms it.
    inTurn(async () => {
      if (shown && await save(Boolean(shown.flags.length && typed().score))) await show(nextToMark());
    });
  } else if (step && event.target !== $("question") && (event.altKey || !inComment)) {
    leaveFor(() => show(place() + step));
  } else if (digit && event.altKey && !event.ctrlKey && !(inComment && /Mac/.test(navigator.platform))) {
    reuse(digit[1] - 1);
  } else return;
  event.preventDefault();
});
$("question").onchange = ({ target: { value } }) => leaveFor(() => openQuestion(value));
$("hide").onchange = () => {
  address.set("names", $("hide").checked ? "hidden" : "shown");
  history.replaceState(null, "", `?${address}`);
  inTurn(refresh);
};
$("take").onclick = () => inTurn(async () => {
  await refresh();
  await show(place());
  say("");
});
$("insist").onclick = () => inTurn(() => {
  Object.assign(shown, { score: conflict.score, comment: conflict.comment });
  return save(true);
});
$("reports").onclick = () => leaveFor(async () => {
  await ask("reports");
  await refresh();
  say("The gradebook, the upload file and the feedback pages are up to date.");
});
window.addEventListener("beforeunload", (event) => { if (isUnsaved()) event.preventDefault(); });
$("hide").checked = address.get("names") === "hidden";
inTurn(() => openQuestion(null));
