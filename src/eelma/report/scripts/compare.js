// Two runs side by side.
import { amended, compareAddress, runAddress } from "./address.js";
import { aligned, parting } from "./align.js";
import { fill, h, note } from "./dom.js";
import { leftOut, leftOutNote, notFound, valueChips } from "./facts.js";
import { counted } from "./numbers.js";
import { shownSteps, stepCard } from "./step.js";
import { block } from "./text.js";

function partingSentence(runs, parts) {
  if (runs.some(leftOut)) return "Where they part cannot be told, since some of their text was left out.";
  if (!parts.some((part) => part.differs)) {
    return "Neither run takes a step that the other does not, apart from any replies.";
  }
  const [left, right] = parts.map(({ number, differs }) => differs && `step ${number}`);
  if (left === right) return `They part at ${left}.`;
  if (left && right) return `They part at ${left} on the left and ${right} on the right.`;
  return `They part at ${left || right} on the ${
    left ? "left" : "right"
  }. The other run takes no step of its own.`;
}

/** The words of each action that the other lacks, if the two are mostly the same. */
function differingWords(steps) {
  const [left, right] = steps.map((step) => new Set(step?.text?.action?.match(/[\p{L}\p{N}]+/gu)));
  const own = [[...left].filter((word) => !right.has(word)), [...right].filter((word) => !left.has(word))];
  return own.flat().length <= Math.min(2 * (left.size - own[0].length), 60) ? own : [[], []];
}

function alignedRow(log, runs, parts, { steps, same }) {
  const words = differingWords(steps);
  const cards = steps.map((step, n) => {
    if (!step) return h("div", { class: "gap" });
    const card = stepCard(log, runs[n], step, { words: words[n] }),
      parted = parts[n]?.differs && parts[n].number === step.number;
    card.querySelector("h3").prepend(h("small", { class: "side" }, `${runs[n].agent.brief} `));
    if (parted) card.prepend(h("p", { class: "parting" }, "The runs part here"));
    card.classList.toggle("parts", Boolean(parted));
    return card;
  });
  const row = h("div", { class: "pair aligned" }, cards);
  if (!same || row.querySelector(".parts, .reason.detour:not(.slight)")) return row;
  // Steps that both runs took are one line until they are opened.
  const numbers = [...new Set(steps.map((step) => step.number))].join(" | ");
  const line = h("code", { class: "clamp" }, steps[0].text.action?.slice(0, 300));
  return h(
    "details",
    { class: "shared" },
    h("summary", {}, h("small", {}, `Alike, step ${numbers}`), line),
    row,
  );
}

function comparison(log, runs) {
  const parts = runs.some(leftOut) ? [] : parting(...runs),
    steps = runs.map(shownSteps),
    rows = aligned(...steps);
  const skipped = steps.flat().length - rows.flatMap((row) => row.steps).filter(Boolean).length;
  const oneGoal = runs[0].goal === runs[1].goal,
    goal = (run) => run.goal && [h("h4", {}, "Goal"), block(run.goal, "goal")];
  const heading = (run) => {
    const name = h(
      "h3",
      {},
      h("a", { href: runAddress(run) }, run.agent.name),
      h("small", {}, ` episode ${run.id}`),
    );
    return h("div", {}, name, valueChips(log, run), leftOutNote(run), !oneGoal && goal(run));
  };
  return [
    h("h2", { tabindex: -1 }, "Two runs side by side"),
    oneGoal && goal(runs[0]),
    h(
      "p",
      { class: "verdict" },
      partingSentence(runs, parts),
      parts.some((part) => part.differs) && [" ", h("a", { href: amended({ at: "parting" }) }, "Go there")],
    ),
    note(
      runs[0].task !== runs[1].task && "These are runs of different tasks. ",
      "Words in which two facing actions differ are marked. ",
      skipped > 0 &&
        `The runs are long, so ${counted(skipped, "early step")} are only in each run’s own view. `,
      h("a", { href: compareAddress(runs[1], runs[0]) }, "Swap the sides"),
    ),
    h("div", { class: "pair sides" }, runs.map(heading)),
    rows.map((row) => alignedRow(log, runs, parts, row)),
  ];
}

export function compareView(log) {
  const node = h("div");
  const show = (keys) => {
    const runs = [log.find(keys.agent, keys.episode), log.find(keys["other-agent"], keys["other-episode"])];
    fill(node, runs.every(Boolean) ? comparison(log, runs) : notFound("such pair of episodes"));
    return keys.at ? node.querySelector(".parts") : null;
  };
  return { content: node, show };
}
