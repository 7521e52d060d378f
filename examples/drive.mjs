// A host in another language: read the events, and answer approvals through the queue.
//
// Usage: node drive.mjs HARNESS PROMPT
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";

const [harness, prompt] = process.argv.slice(2);
const flags = ["--json", "--policy", "ask", "--approvals", "queue"];
const run = spawn("harness", ["run", harness, "-", ...flags], { stdio: ["pipe", "pipe", "inherit"] });
run.on("close", (code) => (process.exitCode = code ?? 1));
run.stdin.end(prompt);

for await (const line of createInterface({ input: run.stdout })) {
  const event = JSON.parse(line);
  if (event.type === "approval.requested") {
    // A real product would show event.preview to a person here.
    const answer = event.tool === "fs_edit" ? ["approve"] : ["deny", "--reason", "Only edits."];
    execFileSync("harness", [...answer, event.id]);
  } else if (event.type === "question.asked") {
    execFileSync("harness", ["answer", event.id, "Use your own judgement."]);
  } else if (event.type === "run.finished") {
    console.log(event.status, event.changed_files.join(" "), `(${event.denied} refused)`);
  }
}
