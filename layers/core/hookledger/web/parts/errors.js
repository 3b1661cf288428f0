// The API's refusals are written for programs. This says them to a person, in the page's own words.
import { capital, clock } from "./format.js";
import { site } from "./site.js";

const FIELDS = {
  url: "The URL",
  due_at: "That time",
  since: "That time",
  expires_at: "The expiry",
  rate_limit: "The rate limit",
  headers: "Headers:",
  event_types: "Event types:",
  topics: "Topics:",
  name: "The name",
  tenant: "The tenant",
  max_subscribers: "The limit:",
};

// Each pattern is tried on "field: cause".
const REFUSALS = [
  [/^cursor:/, () => "This page of the list is out of date. Go to the first page."],
  [/^since: takes in too many/, () => "There are too many to count."],
  [
    /^overlap_seconds: (\d+) previous/,
    ([, n]) => `${n} old secrets still sign. Wait for one to end, or stop them all now.`,
  ],
  [
    /^tenant: may ask for (.*?) in an hour.* at (.*)/,
    ([, what, at]) => `The limit is ${what} an hour. Try again at ${clock(at)}.`,
  ],
  [/send (this|it) again$/, () => "It is busy just now. Try again."],
  [/^ledger:/, () => "The answer did not come in time. If this was a change, look whether it was made."],
];

function sentence({ field, cause }) {
  for (const [pattern, say] of [...site.words.refusals, ...REFUSALS]) {
    const found = `${field}: ${cause}`.match(pattern);
    if (found) return say(found);
  }
  const fact = cause
    .split("; ")[0] // what follows is advice on how to call the API
    .replace(/^(?:String|List|Dictionary|Input) should/, "must")
    .replace(" after validation", "");
  const subject = FIELDS[field.split(".")[0]] ?? (/^(must|is|may) /.test(fact) ? "That" : "");
  return `${capital(`${subject} ${fact}`.trim())}.`;
}

export function explain(error) {
  if (!error.status) return `${site.words.api} did not answer.`;
  return error.faults.map(sentence).join(" ") || `${site.words.api} answered ${error.status}.`;
}
