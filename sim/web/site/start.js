// The page of the static site.
import "./backend.js";
import "../main.js";
