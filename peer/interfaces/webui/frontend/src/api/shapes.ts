/** Names for the parts of results that several views pass around. */
import type { Result } from "./client";

export type Origin = Result<"ui read">["origin"];
export type Step = Result<"ui read">["steps"][number];
export type Hit = Result<"search">["hits"][number];
export type Passage = Hit["passages"][number];
export type Checkpoint = Result<"checkpoint">["checkpoints"][number];
export type Saved = Checkpoint["sessions"][number];
