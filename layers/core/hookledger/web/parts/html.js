// The libraries, in one import. Values reach the page only as text nodes and attributes.
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export { useContext, useEffect, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
export { createContext, render } from "./vendor/preact.js";
export const html = htm.bind(h);
