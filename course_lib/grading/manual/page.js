"use strict";
// Moving to another student never waits for the server, so a key always acts on the student whose
// name is on the screen. Each student's mark is a draft, which is saved in the background, in order.
const $ = (id) => document.getElementById(id);
const address = new URLSearchParams(location.search);
const TYPING_PAUSE = 400; // milliseconds
const MOST_COMMENTS = 9;
const drafts = new Map(); // by question and student
let overview, current, timer;
let queue = Promise.resolve();

function inTurn(task) {
  queue = queue.then(task).catch((error) => say(error.message, true));
}

async function ask(action, body = {}) {
  const request = {
    method: "POST",
    headers: { "X-Token": address.get("token") },
    body: JSON.stringify({ names: !$("hide").checked, ...body }),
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

function remember(name, value) {
  address.set(name, value);
  history.replaceState(null, "", `?${address}`);
}

const markOf = ({ score, comment }) => ({ score, comment });
const same = (a, b) => a.score === b.score && a.comment === b.comment;
const place = () => overview.students.findIndex((student) => student.key === current?.key);
const nameOf = (index) => overview.students[index]?.name ?? `Student ${index + 1}`;
const draftOf = (student) => drafts.get(`${overview.question} ${student.key}`);
const isUnsaved = (draft) => Boolean(draft.saving || draft.problem || !same(draft.typed, draft.sent));

function isDone(student) {
  const draft = draftOf(student);
  if (draft?.problem) return false;
  return draft?.saving ? Boolean(draft.sent.score) : student.done;
}

function faultIn(score) {
  const number = score.trim().replace(",", ".");
  if (!number || (/^(\d+\.?\d*|\.\d+)$/.test(number) && Number(number) <= overview.points)) return "";
  return `The score '${score}' is not a number from 0 to ${overview.points}. Correct it.`;
}

// `seen` is what the sheet holds as far as we know, and `original` the mark before this visit.
function reset(draft, state) {
  const mark = markOf(state);
  return Object.assign(draft, {
    seen: { ...mark, version: state.version }, original: mark, sent: mark, typed: mark,
    flags: state.flags, problem: "", conflict: undefined,
  });
}

// Showing

async function refresh(question = overview.question) {
  overview = await ask("overview", { question });
  for (const draft of drafts.values()) if (draft.saving) offerComment(draft);
  remember("question", overview.question);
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
  showLists();
}

function showLists() {
  $("students").replaceChildren(...overview.students.map((student, index) => {
    const button = element("button", nameOf(index), () => leave() && show(index));
    const score = draftOf(student)?.saving ? draftOf(student).sent.score : student.score;
    button.append(element("span", `${student.flags.length ? "⚑ " : ""}${score || (student.automatic ?? "")}`));
    button.className = isDone(student) ? "done" : "";
    if (index === place()) button.setAttribute("aria-current", "true");
    return button;
  }));
  $("students").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  $("who").textContent = current ? nameOf(place()) : overview.students.length ? "" : "Nobody has handed this in, or it is withdrawn.";
  $("comments").replaceChildren(...overview.comments.flatMap((pair, index) => (
    pair ? [element("button", `${index + 1}. ${pair[0] && `[${pair[0]}] `}${pair[1]}`, () => reuse(index))] : [])));
  showProblems();
}

function showProblems() {
  $("unsaved").replaceChildren(...[...drafts.values()].filter((draft) => draft.problem).map((draft) => {
    const index = overview.students.findIndex((student) => student.key === draft.key);
    const line = element("li", `The mark of ${nameOf(index)} for ${draft.question} is not saved. ${draft.problem} `);
    line.append(element("button", "Show it", () => leave() && openQuestion(draft.question, draft.key)));
    return line;
  }));
  const conflict = current?.conflict;
  $("conflict").hidden = !conflict;
  if (!conflict) return;
  $("insist").hidden = conflict.version !== current.seen.version;
  $("theirs").textContent = current.problem;
}

function showTyped() {
  $("score").value = current.typed.score;
  $("comment").value = current.typed.comment;
}

function show(index) {
  const student = overview.students[index];
  if (!student) return;
  let draft = draftOf(student) ?? { question: overview.question, key: student.key, saving: 0 };
  if (!draft.typed || !isUnsaved(draft)) draft = reset(draft, student);
  drafts.set(`${draft.question} ${draft.key}`, draft);
  current = Object.assign(draft, { original: draft.sent });
  remember("student", draft.key);
  $("points").textContent = `of ${overview.points}${student.automatic === null ? "" : `; the grader gave ${student.automatic}`}`;
  $("flags").replaceChildren(...student.flag_lines.map((text) => element("li", text)));
  $("answer").textContent = "Loading…";
  $("more").hidden = true;
  $("score").disabled = $("comment").disabled = false;
  showTyped();
  showLists();
  $("score").focus();
  $("score").select();
  inTurn(() => draft === current && loadAnswer(draft));
}

async function loadAnswer(draft) {
  const reply = await ask("answer", { question: draft.question, key: draft.key });
  if (draft !== current) return;
  $("answer").innerHTML = reply.answer || "<p>No text or code was added here. For a task about the whole notebook, open its file.</p>";
  $("experiments").innerHTML = reply.experiments;
  $("more").hidden = !reply.experiments;
  $("main").scrollTop = 0;
  if (isUnsaved(draft) || (same(reply, draft.seen) && reply.version === draft.seen.version)) return;
  reset(draft, reply); // it was changed elsewhere since the list was loaded
  showTyped();
  $("score").select();
}

function openQuestion(name, key) {
  current = undefined;
  $("score").disabled = $("comment").disabled = true;
  $("answer").textContent = $("flags").textContent = $("score").value = $("comment").value = "";
  $("more").hidden = true;
  inTurn(async () => {
    await refresh(name);
    const wanted = overview.students.findIndex((student) => student.key === key);
    show(wanted >= 0 ? wanted : Math.max(0, overview.students.findIndex((student) => !isDone(student))));
  });
}

// Saving

function save(draft, mark, evenIfUnchanged = false) {
  if (same(mark, draft.sent) && !evenIfUnchanged && (!draft.problem || draft.conflict)) return;
  draft.sent = mark;
  draft.saving++;
  inTurn(async () => {
    try {
      await send(draft, mark);
    } catch (error) {
      draft.problem = error.message;
      say(error.message, true);
      return;
    } finally {
      draft.saving--;
      showLists();
    }
    if (![...drafts.values()].some((each) => each.saving)) await refresh();
  });
}

async function send(draft, mark) {
  const { question, key, seen } = draft;
  const reply = await ask("mark", { question, key, typed: mark, seen });
  draft.conflict = reply.conflict;
  if (reply.conflict) {
    throw new Error(reply.conflict.version !== seen.version
      ? "The student has handed in another answer since this one was shown."
      : `This mark was changed elsewhere, to ${reply.conflict.score || "no score"} and "${reply.conflict.comment}".`);
  }
  Object.assign(seen, markOf(reply));
  draft.problem = "";
  const student = question === overview.question && overview.students.find((each) => each.key === key);
  if (student) Object.assign(student, markOf(reply), { done: Boolean(reply.score) });
  const isLast = [...drafts.values()].every((each) => each.saving === Number(each === draft));
  const failed = [...drafts.values()].some((each) => each.problem);
  if (reply.note) say(reply.note, true);
  else if (isLast && !failed && !faultIn($("score").value)) say("Saved.");
}

// Save what is typed. A score that has become invalid, as 2 does in 25, takes back its saved start.
function commit(evenIfUnchanged = false) {
  clearTimeout(timer);
  if (!current) return true;
  const fault = faultIn(current.typed.score);
  const mark = fault ? { ...current.typed, score: current.original.score } : current.typed;
  save(current, mark, evenIfUnchanged && !fault);
  if (fault) say(fault, true);
  return !fault;
}

function leave(confirmFlags = false) {
  if (!commit(confirmFlags)) return false;
  if (current?.saving) offerComment(current);
  return true;
}

function offerComment({ question, sent: { score, comment } }) {
  const slots = overview.comments, pair = [score && String(Number(score.replace(",", "."))), comment.trim()];
  if (question !== overview.question || !pair[1] || slots.some((each) => String(each) === String(pair))) return;
  const free = slots.includes(null) ? slots.indexOf(null) : slots.length;
  if (free < MOST_COMMENTS) slots[free] = pair;
}

function reuse(index) {
  const [score, comment] = overview.comments[index] ?? [];
  if (comment === undefined || !current) return;
  current.typed = { score: score || current.typed.score, comment };
  showTyped();
  $("score").focus();
  commit();
}

function nextToMark() {
  const count = overview.students.length, from = place();
  for (let step = 1; step < count; step++) {
    if (!isDone(overview.students[(from + step) % count])) return (from + step) % count;
  }
  return from + 1;
}

// Keys and buttons

for (const input of [$("score"), $("comment")]) {
  input.addEventListener("input", () => {
    current.typed = { score: $("score").value, comment: $("comment").value };
    say("");
    clearTimeout(timer);
    // Saving clears a flag, so a flagged mark waits until it is left.
    if (!current.flags.length) timer = setTimeout(commit, TYPING_PAUSE);
  });
}
document.addEventListener("keydown", (event) => {
  if (!current) return;
  const inComment = event.target === $("comment"), digit = event.code.match(/^Digit([1-9])$/);
  const ownsArrows = event.target === $("question") || $("main").contains(event.target) || inComment;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], pages = { PageDown: 1, PageUp: -1 }[event.key];
  if (event.key === "Enter" && (inComment ? event.ctrlKey || event.metaKey : event.target === $("score"))) {
    if (leave(Boolean(current.flags.length && current.typed.score))) {
      const next = nextToMark();
      show(next < overview.students.length ? next : place());
    }
  } else if (step && (event.altKey || !ownsArrows)) {
    if (leave()) show(place() + step);
  } else if (pages && $("main").scrollHeight > $("main").clientHeight) {
    $("main").scrollBy(0, pages * 0.8 * $("main").clientHeight);
  } else if (digit && event.altKey && !event.ctrlKey && !(inComment && /Mac/.test(navigator.platform))) {
    reuse(digit[1] - 1);
  } else return;
  event.preventDefault();
});
$("question").onchange = ({ target }) => {
  if (leave()) openQuestion(target.value);
  else target.value = overview.question;
};
$("hide").onchange = () => {
  remember("names", $("hide").checked ? "hidden" : "shown");
  inTurn(async () => {
    await refresh();
    $("flags").replaceChildren(...(overview.students[place()]?.flag_lines ?? []).map((text) => element("li", text)));
  });
};
$("take").onclick = () => {
  Object.assign(overview.students[place()], markOf(current.conflict), { version: current.conflict.version });
  reset(current, current.conflict);
  say("");
  show(place());
  inTurn(() => refresh());
};
$("insist").onclick = () => {
  Object.assign(current.seen, markOf(current.conflict));
  commit(true);
};
$("reports").onclick = () => leave() && inTurn(async () => {
  await ask("reports");
  await refresh();
  if ([...drafts.values()].some((draft) => draft.problem)) say("Updated, without the marks that are not saved.", true);
  else say("The gradebook, the upload file and the feedback pages are up to date.");
});
window.addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(isUnsaved)) event.preventDefault();
});
$("hide").checked = address.get("names") === "hidden";
openQuestion(address.get("question"), address.get("student"));
