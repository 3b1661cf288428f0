// Takes the key out of the address. It imports nothing, so that it runs before the rest has been fetched.
const STORED = "hookledger.link";

// In a frame, the key is kept only in memory. The application gives a new link each time that it draws the frame,
// and whoever signs in to it next in this tab must not find the last person's.
const storage = top === self ? sessionStorage : null;

export let key = storage?.getItem(STORED);

function use(given) {
  key = given;
  dispatchEvent(new Event("link"));
}

function take() {
  const given = location.hash.match(/^#key=(\w*)/)?.[1];
  if (given === undefined) return;
  history.replaceState(null, "", "#/");
  storage?.setItem(STORED, given);
  use(given);
}

// A link that is opened where the portal is open already loads no page.
addEventListener("hashchange", take);
// Back can restore a page as it was left, with a key that a later link in this tab has replaced.
addEventListener("pageshow", () => storage && storage.getItem(STORED) !== key && use(storage.getItem(STORED)));
take();
