// What the shared parts know of the page that they are in: the console, or the portal.
import { RIGHTS } from "./rules.js"; // not a file: handlers/api/pages.py makes it from the model

export const site = {
  words: null, // its `words.js`
  key: null,
  caller: null, // what /v1/whoami last said of the key
  onRefused: null, // called with the error when the key stops working
};

export const may = (right) => RIGHTS[site.caller.role].includes(right);
/** For what no tenant's key may do, whatever its role. */
export const operatorMay = (right) => may(right) && !site.caller.tenant;
