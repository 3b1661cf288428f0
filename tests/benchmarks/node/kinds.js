// A receiver of every kind, with its token server, and STS, SQS and EventBridge. It checks and counts.
// A webhook's path is /KIND/ID, and its client id or its certificate's name must be that ID.
import { createHash, createHmac, createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";

const given = JSON.parse(readFileSync(process.argv[2]));
const secret = Buffer.from(given.secret.slice("whsec_".length), "base64");
const x = Buffer.from(given.public_key.slice("whpk_".length), "base64").toString("base64url");
const signingKey = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
const jwtKey = createPublicKey(given.jwt_key);
const fresh = () => ({ answered: 0, bad: 0, last: 0, grants: 0 });
const tokenOf = (id) => `${id}.`.padEnd(800, "t");
const endpointIds = {};
let seen = fresh();

function take(headers, body, isEntitled = true, endpointId = undefined) {
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
  const [v1, v2a = ""] = headers["webhook-signature"].split(" ");
  let isGood = isEntitled && v1 === `v1,${createHmac("sha256", secret).update(signed).digest("base64")}`;
  if (endpointId) {
    const digest = createHash("sha256").update(`${endpointId}.${signed}`).digest();
    isGood &&= verify(null, digest, signingKey, Buffer.from(v2a.slice("v2a,".length), "base64"));
  }
  seen = { ...seen, answered: seen.answered + 1, bad: seen.bad + !isGood, last: Date.now() };
}

function clientOf(request, form) {
  if (!form.has("client_assertion")) return atob(request.headers.authorization.slice(6)).split(":")[0];
  const [head, claims, signature] = form.get("client_assertion").split(".");
  const isGood = verify("sha256", Buffer.from(`${head}.${claims}`), jwtKey, Buffer.from(signature, "base64url"));
  return isGood && JSON.parse(Buffer.from(claims, "base64url")).sub;
}

function receive(request, body) {
  const [, kind, id] = request.url.split("/");
  if (kind === "token") {
    seen.grants++;
    return { access_token: tokenOf(clientOf(request, new URLSearchParams(body))), expires_in: 3600 };
  }
  const checks = {
    plain: () => true,
    v2a: () => id in endpointIds,
    oauth2: () => request.headers.authorization === `Bearer ${tokenOf(id)}`,
    certificate: () => request.socket.getPeerCertificate().subject.CN === id,
  };
  take(request.headers, body, checks[kind](), kind === "v2a" && endpointIds[id]);
  return "";
}

function aws(request, body) {
  const operation = request.headers["x-amz-target"];
  if (operation === "AmazonSQS.SendMessage") {
    const { MessageAttributes, MessageBody } = JSON.parse(body);
    take(Object.fromEntries(Object.entries(MessageAttributes).map(([name, it]) => [name, it.StringValue])), MessageBody);
    return { MessageId: "1" };
  }
  if (operation === "AWSEvents.PutEvents") {
    const detail = JSON.parse(JSON.parse(body).Entries[0].Detail);
    take(detail.headers, detail.body);
    return { FailedEntryCount: 0, Entries: [{ EventId: "1" }] };
  }
  if (operation === "AWSEvents.DescribeEventBus") return {};
  seen.grants++;
  const parts = { AccessKeyId: "A".repeat(20), SecretAccessKey: "s".repeat(40), SessionToken: "t".repeat(800) };
  const credentials = Object.entries(parts).map(([name, value]) => `<${name}>${value}</${name}>`);
  return `<AssumeRoleResponse><Credentials>${credentials.join("")}</Credentials></AssumeRoleResponse>`;
}

function control(request, body) {
  const was = seen;
  if (request.method === "DELETE") seen = fresh();
  if (request.method === "PUT") Object.assign(endpointIds, JSON.parse(body));
  return was;
}

async function serve(request, response) {
  const handle = request.method !== "POST" ? control : request.socket.encrypted ? receive : aws;
  const answer = handle(request, (await buffer(request)).toString());
  response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
}

const listen = (server) =>
  new Promise((done) => server.listen({ host: "127.0.0.1", port: 0, backlog: 8192 }, () => done(server.address().port)));
const tls = { key: given.server, cert: given.server };
const demanding = https.createServer({ ...tls, ca: given.ca, requestCert: true }, serve);
console.log(await listen(http.createServer(serve)), await listen(https.createServer(tls, serve)), await listen(demanding));
