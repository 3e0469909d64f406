// Runs contextui's hooks in OpenCode. `contextui init` rewrites this file, and `contextui init --remove` deletes it.
import { execFile } from "node:child_process";

const COMMAND = { "argv": ["contextui"], "environment": {} };
const TIMEOUT_MS = 10_000;
const CONVERSATION_ARGUMENT = "_conversation";

export const Contextui = async ({ client, directory }) => {
  const sessions = new Map();
  let otherServers = [];
  let savingSummary;

  /** Run a hook for a session, and return its text for the model. Any failure gives "". */
  function hook(event, session, fields = {}) {
    return new Promise((resolve) => {
      const [program, ...start] = COMMAND.argv;
      const env = { ...process.env, ...COMMAND.environment };
      const options = { env, timeout: TIMEOUT_MS, killSignal: "SIGKILL", windowsHide: true };
      const argv = [...start, "hook", event, "--client", "opencode"];
      const child = execFile(program, argv, options, (_, out) => resolve(out));
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ cwd: directory, session_id: session.root, agent_id: session.agent, ...fields }));
    })
      .then((out) => JSON.parse(out).hookSpecificOutput.additionalContext)
      .catch(() => "");
  }

  /** Return a session's state. `root` is its conversation, and `agent` is its own id if it is a subagent. */
  function sessionOf(id) {
    if (!sessions.has(id)) sessions.set(id, lookUp(id));
    return sessions.get(id);
  }

  async function lookUp(id) {
    const parent = (await ask("get", { path: { id } }))?.parentID;
    return parent ? { root: (await sessionOf(parent)).root, agent: id } : { root: id };
  }

  /** Call OpenCode's session API. Any failure gives undefined. */
  async function ask(method, request) {
    try {
      return (await client.session[method]({ ...request, signal: AbortSignal.timeout(TIMEOUT_MS) })).data;
    } catch {}
  }

  function briefingOf(session) {
    session.briefing ??= hook(session.agent ? "subagent-start" : "session-start", session, { source: "startup" });
    return session.briefing;
  }

  async function saveSummary(id) {
    const session = await sessionOf(id);
    if (session.agent) return;
    const messages = await ask("messages", { path: { id }, query: { limit: 10 } });
    const summary = messages?.findLast(({ info }) => info.role === "assistant" && info.summary);
    await session.briefing; // Once the summary is saved, a briefing would repeat it.
    if (summary) await hook("post-compact", session, { compact_summary: textOf(summary.parts) });
  }

  function isOurTool(tool) {
    return tool.startsWith("contextui_") && !otherServers.some((name) => tool.startsWith(`${name}_`));
  }

  return neverFailing({
    async config(config) {
      otherServers = Object.keys(config.mcp ?? {}).filter((name) => name.startsWith("contextui_"));
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const session = await sessionOf(sessionID);
      await briefingOf(session); // First, so that the prompt does not bring a note that the briefing has.
      const prompt = textOf(parts);
      const text = !session.agent && prompt && (await hook("prompt", session, { prompt }));
      // Parts are sorted by id, so this one follows the last.
      if (text) parts.push(textPart(message, `${parts.at(-1).id}c`, text));
    },

    // The briefing is added to each request and never stored. So a resumed conversation has only one, and requests
    // for a title or a summary have none.
    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const part of messages.flatMap(({ parts }) => parts)) {
        // OpenCode stores a call with the argument that we added, which the model should neither pay for nor imitate.
        if (part.type === "tool" && isOurTool(part.tool)) delete part.state.input?.[CONVERSATION_ARGUMENT];
      }
      const first = messages.findIndex(({ info }) => info.role === "user");
      if (first < 0) return;
      const { info, parts } = messages[first];
      const session = await sessionOf(info.sessionID);
      if (session.isSummarising) return void (session.isSummarising = false);
      const text = await briefingOf(session);
      if (text) messages[first] = { info, parts: [textPart(info, "prt_contextui", text), ...parts] };
    },

    async "experimental.session.compacting"({ sessionID }) {
      const session = await sessionOf(sessionID);
      if (!session.agent) {
        await hook("pre-compact", session);
        session.briefing = hook("session-start", session, { source: "compact" });
      }
      session.isSummarising = true;
    },

    async event({ event }) {
      if (event.type === "session.compacted") await (savingSummary = saveSummary(event.properties.sessionID));
    },

    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (isOurTool(tool)) args[CONVERSATION_ARGUMENT] = (await sessionOf(sessionID)).root;
    },

    async "tool.execute.after"({ tool, sessionID, args }, result) {
      if (tool !== "bash" || !result.metadata?.exit) return;
      const fields = { tool_input: { command: args.command }, error: result.output };
      const text = await hook("tool-failed", await sessionOf(sessionID), fields);
      if (text) result.output += `\n\n${text}`;
    },

    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.OPENCODE_CONVERSATION_ID = (await sessionOf(sessionID)).root;
    },

    async dispose() {
      await Promise.allSettled([savingSummary]);
      const conversations = (await Promise.all(sessions.values())).filter((session) => !session.agent);
      await Promise.all(conversations.map((session) => hook("session-end", session)));
    },
  });
};

/** OpenCode fails a request or a tool call whose hook throws. */
function neverFailing(hooks) {
  const guarded = Object.entries(hooks).map(([name, run]) => [name, (...given) => run(...given).catch(() => {})]);
  return Object.fromEntries(guarded);
}

/** Return the text of a message's parts, without what OpenCode or a plugin added. */
function textOf(parts) {
  const written = parts.filter((part) => part.type === "text" && !part.synthetic && !part.ignored);
  return written.map((part) => part.text).join("\n");
}

function textPart(message, id, text) {
  return { id, sessionID: message.sessionID, messageID: message.id, type: "text", synthetic: true, text };
}
