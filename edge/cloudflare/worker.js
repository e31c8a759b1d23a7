// The Worker's entry point. The configuration is a text module, so a change to it needs no
// recompilation. An environment variable could not hold it, because those are limited to 5 KB.
import config from "../../doorward.toml";
import { configure } from "./build/index.js";

configure(config);

export { Cell, default } from "./build/index.js";
