// The API's refusals are written for programs. This says them to a person, in the page's own words.
import { capital, clock, timeText } from "./format.js";
import { site } from "./site.js";

// As the forms label them. A field that is not here is called by its own name.
const FIELDS = {
  url: "The URL",
  due_at: "That time",
  since: "The start",
  until: "The end",
  expires_at: "The expiry",
  timezone: "The zone",
  repeat: "The series",
  "repeat.every": "The interval",
  "repeat.cron": "The cron expression",
  "repeat.count": "The number of times",
  "repeat.until": "The end",
  webhook_id: "The webhook-id",
  headers: "The headers",
  "oauth2.token_url": "The token URL",
  "oauth2.client_id": "The client ID",
  "oauth2.client_secret": "The client secret",
  "oauth2.private_key": "The private key",
  "oauth2.key_id": "The key ID",
  "oauth2.scope": "The scope",
  "oauth2.audience": "The audience",
  oauth2: "OAuth2",
  "tls.certificate": "The client certificate",
  "tls.private_key": "The private key",
  "tls.ca": "The private CA",
  tls: "TLS",
  "destination.queue_arn": "The queue ARN",
  "destination.bus_arn": "The bus ARN",
  "destination.role_arn": "The role ARN",
  event_types: "The event types",
  max_subscribers: "The limit on subscribers",
};

/** An error that the page itself finds in a field of a form. `advice` is shown in place of an explanation. */
export const refusal = (field, advice) => Object.assign(new Error(), { status: 422, faults: [{ field }], advice });

/** The API puts a destination's type into the name of a field of it that has the wrong form. */
export const fieldOf = ({ field }) => field.replace(/^destination\.(sqs|eventbridge|poll)\b/, "destination");

function subjectOf(field) {
  const [, list, index] = field.match(/^(\w+)s\W(\d+)\W?$/) ?? [];
  if (list) return `${capital(list.replaceAll("_", " "))} ${Number(index) + 1}`;
  return FIELDS[field] ?? FIELDS[field.split(".")[0]] ?? `The ${field.replace(/[._]/g, " ")}`;
}

// Each pattern is tried on "field: cause".
const REFUSALS = [
  [/^cursor:/, () => "This page of the list is out of date. Go to the first page."],
  [/^until: must be after since/, () => "The end must be after the start."],
  [
    /^since: takes in over ([\d,]+) events/,
    ([, most]) => `At most ${most} events can be sent at once. Choose a shorter time.`,
  ],
  [/^since: takes in too many/, () => "There are too many to count."],
  [
    /^overlap_seconds: (\d+) previous/,
    ([, n]) => `${n} old secrets still sign. Wait for one to end, or stop them all now.`,
  ],
  [
    /^tenant: may ask for (.*?) in an hour.* at (.*)/,
    ([, what, at]) => `The limit is ${what} an hour. Try again at ${clock(at)}.`,
  ],
  [/^headers: (.*) is reserved/, ([, name]) => `The header ${name} is set by the sender. Choose another name.`],
  [
    /^headers: a name must/,
    () => "A header's name can have up to 128 letters, digits and hyphens, and no space or colon.",
  ],
  [
    /^headers: the value of (.*) must be printable/,
    ([, name]) =>
      `The value of the header ${name} can have only unaccented letters, digits, spaces and plain punctuation.`,
  ],
  [
    /^headers: the value of (.*) is the mask/,
    ([, name]) => `Type the real value of the header ${name}, and not stars.`,
  ],
  [/^headers: the value of (.*)/, ([, rest]) => `The value of the header ${rest}.`],
  [/^headers: .*at most (\d+) items/, ([, most]) => `There can be ${most} headers at most.`],
  [/^headers: Authorization holds/, () => "The access token is sent as the header Authorization. Choose another name."],
  [
    /^oauth2: sends its token/,
    () => "The access token is sent as the header Authorization. Remove the other header of that name.",
  ],
  [
    /^((?:oauth2|tls)\.\w+): holds the mask/,
    ([, field]) => `${subjectOf(field)} has stars in place of a hidden part. Enter the whole of it.`,
  ],
  [
    /^oauth2.token_url: must not contain a user name/,
    () => "The token URL must not hold a user name or password. Enter those below.",
  ],
  [/^oauth2: needs either/, () => "Enter the client's secret, or its private key."],
  [
    /^(oauth2|tls): must be given with a (token )?URL/,
    ([, field]) =>
      `The ${field === "tls" ? "TLS settings" : "OAuth2 credentials"} are not carried over to another host. Change them to enter them again, or untick the box.`,
  ],
  [/^id: must not contain a slash/, () => "The id must not have a slash in it, or be only dots."],
  [/^timezone: must be an IANA/, () => "The zone must be named after a place, such as Europe/Berlin."],
  [/^expires_at: must be after due_at/, () => "The expiry must be after the time at which it is due."],
  [/send (this|it) again$/, () => "It is busy just now. Try again."],
  [/^ledger:/, () => "The answer did not come in time. If this was a change, look whether it was made."],
];

function sentence(fault) {
  const [field, cause] = [fieldOf(fault), fault.cause];
  for (const [pattern, say] of [...site.words.refusals, ...REFUSALS]) {
    const found = `${field}: ${cause}`.match(pattern);
    if (found) return say(found);
  }
  // What follows the fact is advice on how to call the API, or else on mending a credential or a role.
  const [first, ...rest] = cause.split("; ");
  const advice = /^(oauth2|tls|destination)\./.test(field) && rest.length ? ` ${capital(rest.join("; "))}.` : "";
  const fact = first
    .replace(/\d{4}-\d\d-\d\dT\S+Z$/, timeText)
    .replace(/^(?:String|List|Dictionary|Input) should/, "must")
    .replace(/ after validation| of UTF-8/, "")
    .replace("less than or equal to", "at most")
    .replace("greater than or equal to", "at least");
  if (/^(no|the|this|an?|AWS|sending) /.test(fact)) return `${capital(fact)}.${advice}`; // it has a subject of its own
  return `${subjectOf(field)}${fact.startsWith("its ") ? `'s ${fact.slice(4)}` : ` ${fact}`}.${advice}`;
}

export function explain(error) {
  if (error.advice) return error.advice;
  if (!error.status) return `${site.words.api} did not answer.`;
  return error.faults.map(sentence).join(" ") || `${site.words.api} answered ${error.status}.`;
}
