// Aligning two runs, and finding where they part. That rule is the one of eelma.analysis.parting.

const COMPARED = 200, SAME = 0.9, TELLING = 8, READ = 3000;
const ALIGNED = 600; // steps of each run, from its end; the work grows with their square

/** A text's words and pairs of words. Of a long text, only both ends count. */
function terms(text = "") {
  const ends = text.length <= READ ? text : `${text.slice(0, READ / 2)} ${text.slice(-READ / 2)}`;
  const words = ends.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? [];
  return new Set([...words, ...words.slice(1).map((word, n) => `${words[n]} ${word}`)]);
}

function alike(one, other) {
  const needed = SAME * Math.sqrt(Math.max(one.size * other.size, 1));
  let spare = one.size - needed;
  if (other.size < needed) return false;
  for (const term of one) if (!other.has(term) && --spare < 0) return false;
  return spare >= 0;
}

function asMove(step) {
  const { action, result } = step.text ?? {};
  return { step, tools: step.tools.join("\n"), action: terms(action), result: terms(result) };
}

function sameMove(one, other) {
  if (one.step.failed !== other.step.failed || !one.step.text || !other.step.text) return false;
  if (one.action.size + other.action.size === 0 || alike(one.action, other.action)) return true;
  return one.tools === other.tools && one.result.size >= TELLING && alike(one.result, other.result);
}

/** For each run, the step that begins its last stretch of steps which the other run never took. */
export function parting(one, other) {
  const scored = [one, other].map((run) => run.steps.filter((step) => step.scored).slice(-COMPARED));
  const calls = scored.flat().some((step) => step.isCall);
  const [own, theirs] = scored.map((steps) => steps.filter((step) => !calls || !step.isMessage).map(asMove));
  const lastStretch = (run, moves, others) => {
    const unmatched = moves.map((move) => !others.some((each) => sameMove(move, each)));
    const last = unmatched.lastIndexOf(true);
    if (last >= 0) {
      return { number: moves[unmatched.lastIndexOf(false, last) + 1].step.number, differs: true };
    }
    return {
      number: moves.length ? Math.min(moves.at(-1).step.number + 1, run.count - 1) : 0,
      differs: false,
    };
  };
  return [lastStretch(one, own, theirs), lastStretch(other, theirs, own)];
}

/** Rows of `{ steps: [left, right], same }`, by the longest common subsequence. Either step may be missing. */
export function aligned(leftSteps, rightSteps) {
  const [left, right] = [leftSteps, rightSteps].map((steps) => steps.slice(-ALIGNED).map(asMove));
  const same = left.map((one) => right.map((other) => sameMove(one, other)));
  const common = Array.from({ length: left.length + 1 }, () => new Uint16Array(right.length + 1));
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      common[i][j] = same[i][j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const rows = [], apart = [[], []];
  const closeGap = () => {
    while (apart.some((side) => side.length)) {
      rows.push({ steps: apart.map((side) => side.shift()), same: false });
    }
  };
  for (let i = 0, j = 0; i < left.length || j < right.length;) {
    if (same[i]?.[j]) {
      closeGap();
      rows.push({ steps: [left[i++].step, right[j++].step], same: true });
    } else if (j === right.length || (i < left.length && common[i + 1][j] >= common[i][j + 1])) {
      apart[0].push(left[i++].step);
    } else apart[1].push(right[j++].step);
  }
  closeGap();
  return rows;
}
