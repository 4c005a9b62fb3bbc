/** @import { Tone } from "./parts.js" */

/**
 * The kinds of answer, from the foot of a bar to its top.
 * @type {{label: string, tone: Tone, codes: string[]}[]}
 */
export const GROUPS = [
  { label: "Accepted", tone: "good", codes: ["delivered", "queued"] },
  { label: "Skipped", tone: "calm", codes: ["duplicate", "ignored"] },
  {
    label: "Failed",
    tone: "bad",
    codes: [
      "upstream_failed",
      "upstream_refused",
      "store_unavailable",
      "overloaded",
      "in_progress",
      "unsupported_api_version",
    ],
  },
  { label: "Refused", tone: "warn", codes: [] },
];

/**
 * A code that no group lists is a refusal.
 * @param {string} code
 */
export const groupOf = (code) => GROUPS.find(({ codes }) => codes.includes(code)) ?? GROUPS[GROUPS.length - 1];
