// LangGraph's JavaScript client and its `useStream` hook, against a server. ../test_javascript.py starts it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@langchain/langgraph-sdk";
import { useStream } from "@langchain/langgraph-sdk/react";
import { createElement } from "react";
import renderer from "react-test-renderer";

const { SERVER_URL: apiUrl, SERVER_TOKEN: apiKey, OTHER_TOKEN: otherKey, CUSTOMER_TOKEN: customerKey } = process.env;
const client = new Client({ apiUrl, apiKey });
const READING = 1100;
const APPROVE = { decisions: [{ type: "approve" }] };

const said = (content) => ({ messages: [{ type: "human", content }] });
const texts = (messages) => messages.map((message) => message.content);
const newThread = async (options) => (await client.threads.create(options)).thread_id;

async function all(stream) {
  const parts = [];
  for await (const part of stream) parts.push(part);
  return parts;
}

/** Mounts the hook. `chat.now` is what it last returned, and `chat.shown` each last message that it has had. */
async function mount(t, options) {
  const chat = { shown: new Set(), errors: [] };
  function Chat() {
    chat.now = useStream({ apiUrl, apiKey, onError: (error) => chat.errors.push(error), ...options });
    chat.shown.add(chat.now.messages.at(-1)?.content);
    return null;
  }
  chat.until = async (holds) => {
    for (let waited = 0; !(chat.now && holds(chat.now)); waited += 10) {
      assert(waited < 30_000, `The hook never came to ${holds}. Its errors: ${chat.errors}`);
      await sleep(10);
    }
  };
  chat.submit = async (values, submitOptions, holds) => {
    await chat.now.submit(values, submitOptions);
    await chat.until((now) => !now.isLoading && holds(now));
  };
  const root = renderer.create(createElement(Chat));
  t.after(() => root.unmount());
  await chat.until((now) => !now.isThreadLoading);
  return chat;
}

const ends = (text) => (now) => now.messages.at(-1)?.content === text;
const asks = (cents) => (now) => now.interrupt?.value.action_requests[0].args.cents === cents;

for (const assistantId of ["agent", "create_agent"]) {
  test(`useStream streams, decides and leaves, with ${assistantId}`, async (t) => {
    let threadId;
    const chat = await mount(t, { assistantId, fetchStateHistory: true, onThreadId: (id) => (threadId = id) });
    const decide = async (decision) => {
      await sleep(READING);
      await chat.submit({}, { command: { resume: { decisions: [decision] } } }, (now) => !now.interrupt);
    };
    await chat.submit(said("one two"), {}, ends("You said one two"));
    assert(chat.shown.has("You said"), "the reply came in pieces");

    await chat.submit(said("5"), {}, asks(5));
    const stale = await mount(t, { assistantId, threadId, fetchStateHistory: true, apiKey: otherKey });
    await stale.until(asks(5));
    await decide({ type: "approve" });
    await chat.submit(said("6"), {}, asks(6));
    await sleep(READING);
    await stale.submit({}, { command: { resume: APPROVE } }, () => stale.errors.length);
    assert.deepEqual(stale.errors.map((error) => error.status), [409]);

    await decide({ type: "edit", edited_action: { name: "refund", args: { cents: 60 } } });
    await chat.submit(said("7"), {}, asks(7));
    await decide({ type: "reject", message: "No." });
    await chat.submit(said("8"), {}, asks(8));
    await chat.submit(said("never mind"), {}, ends("You said never mind"));
    await chat.submit(said("9"), {}, asks(9));
    await chat.submit({}, { command: { goto: "__end__" } }, (now) => !now.interrupt);

    const reloaded = await mount(t, { assistantId, threadId, fetchStateHistory: true });
    await reloaded.until((now) => now.messages.length);
    assert.deepEqual(reloaded.now.messages, chat.now.messages);
    assert.deepEqual(chat.errors, []);
  });

  test(`useStream regenerates and edits a message, with ${assistantId}`, async (t) => {
    const chat = await mount(t, { assistantId, fetchStateHistory: { limit: 50 } });
    const about = (place) => chat.now.getMessagesMetadata(chat.now.messages[place]);
    const before = (place) => ({ checkpoint: about(place).firstSeenState.parent_checkpoint });
    await chat.submit(said("one"), {}, ends("You said one"));
    const first = chat.now.messages[1].id;

    await chat.submit(undefined, before(1), () => about(1)?.branchOptions?.length === 2);
    assert.notEqual(chat.now.messages[1].id, first);
    chat.now.setBranch(about(1).branchOptions[0]);
    await chat.until((now) => now.messages[1].id === first);

    await chat.submit(said("uno"), before(0), ends("You said uno"));
    assert.deepEqual(texts(chat.now.messages), ["uno", "You said uno"]);
    assert.equal(about(0).branchOptions.length, 2);
    assert.deepEqual(chat.errors, []);
  });

  test(`useStream lets a customer chat, regenerate and wait for staff, with ${assistantId}`, async (t) => {
    let threadId;
    const options = { assistantId, apiKey: customerKey, fetchStateHistory: true };
    const chat = await mount(t, { ...options, onThreadId: (id) => (threadId = id) });
    const about = (place) => chat.now.getMessagesMetadata(chat.now.messages[place]);
    await chat.submit(said("one two"), { streamSubgraphs: true }, ends("You said one two"));
    assert(chat.shown.has("You said"), "the reply came in pieces");
    const checkpoint = about(1).firstSeenState.parent_checkpoint;
    await chat.submit(undefined, { checkpoint }, () => about(1)?.branchOptions?.length === 2);

    await chat.submit(said("3"), {}, (now) => now.interrupt);
    assert.deepEqual(chat.now.interrupt.value, { status: "Waiting for a review." });
    assert.equal(chat.now.messages.at(-1).type, "ai", "Agent Chat UI shows what waits under the last reply");
    await client.runs.wait(threadId, assistantId, { command: { resume: { [chat.now.interrupt.id]: APPROVE } } });
    const reloaded = await mount(t, { ...options, threadId });
    await reloaded.until(ends("You said refunded"));
    assert.deepEqual(texts(reloaded.now.messages), ["one two", "You said one two", "3", "", "You said refunded"]);
    assert.deepEqual([...chat.errors, ...reloaded.errors], []);
  });
}

test("useStream with no history answers a second interrupt, once however often it is clicked", async (t) => {
  const chat = await mount(t, { assistantId: "questions" });
  await chat.submit({}, {}, (now) => now.interrupt?.value === 0);
  for (const [answer, next] of [["a", 1], ["b", 2]]) {
    await sleep(READING);
    chat.now.submit(null, { command: { resume: answer } });
    chat.now.submit(null, { command: { resume: answer } });
    await chat.until((now) => chat.errors.length === next && !now.isLoading);
    assert.equal(chat.now.interrupt.value, next);
  }
  assert.deepEqual(chat.errors.map((error) => error.status), [409, 409]);
});

test("what Agent Inbox calls", async () => {
  const id = await newThread({ metadata: { inbox: true } });
  const waiting = () => client.threads.search({ status: "interrupted", metadata: { inbox: true } });
  await client.runs.wait(id, "agent", { input: said("100") });
  const [[interrupt]] = Object.values((await waiting())[0].interrupts);
  const [{ name: action, arguments: args }] = interrupt.value.action_requests;
  const command = { resume: [{ type: "accept", args: { action, args } }] };
  const parts = await all(client.runs.stream(id, "agent", { command, streamMode: "events" }));
  assert(parts.some(({ data }) => data?.event === "on_chain_start" && data.metadata.langgraph_node));

  await client.runs.wait(id, "agent", { input: said("101") });
  await client.threads.updateState(id, { values: null, asNode: "__end__" });
  assert.deepEqual(await waiting(), []);
});

test("assistants", async () => {
  const { assistants } = client;
  assert.equal((await assistants.search({ graphId: "agent" }))[0].assistant_id, "agent");
  assert.equal(await assistants.count(), 3);
  assert.equal((await assistants.get("agent")).graph_id, "agent");
  assert((await assistants.getGraph("agent", { xray: true })).nodes.some((node) => node.id === "tools"));
  assert((await assistants.getSchemas("create_agent")).input_schema.properties.messages);
  assert.deepEqual(await assistants.getSubgraphs("agent", { recurse: true }), {});
});

test("threads", async () => {
  const { threads } = client;
  const id = await newThread({ graphId: "agent", metadata: { topic: "hats" } });
  await client.runs.wait(id, "agent", { input: said("hi") });
  assert.equal((await threads.update(id, { metadata: { size: 7 } })).metadata.topic, "hats");
  const { checkpoint } = await threads.getState(id, undefined, { subgraphs: true });
  await threads.updateState(id, { values: { goal: "Sell a hat" }, checkpoint });
  assert.equal((await threads.get(id)).values.goal, "Sell a hat");
  for (const at of [checkpoint, checkpoint.checkpoint_id]) {
    assert.notEqual((await threads.getState(id, at)).values.goal, "Sell a hat");
  }
  const earlier = await threads.getHistory(id, { before: { configurable: checkpoint }, limit: 1 });
  assert.deepEqual(texts(earlier[0].values.messages), ["hi"]);
  const copy = await threads.copy(id);
  assert.deepEqual(texts(copy.values.messages), ["hi", "You said hi"]);
  await threads.delete(id);
  assert.equal(await threads.count({ metadata: { size: 7 } }), 1);
});

test("runs", async () => {
  const { runs } = client;
  const id = await newThread();
  const { run_id } = await runs.create(id, "agent", { input: said("hi"), streamMode: ["updates"] });
  assert.deepEqual(texts((await runs.join(id, run_id)).messages), ["hi", "You said hi"]);
  assert((await all(runs.joinStream(id, run_id))).some((part) => part.event === "updates"));
  assert.equal((await runs.get(id, run_id)).status, "success");
  const later = await runs.create(id, "agent", { input: said("later"), afterSeconds: 600 });
  await runs.cancel(id, later.run_id, true);
  assert.deepEqual((await runs.list(id)).map((run) => run.status), ["interrupted", "success"]);
  assert.equal((await runs.wait(null, "agent", { input: said("alone") })).messages.length, 2);
});

test("each stream mode", async () => {
  const modes = ["values", "updates", "messages", "messages-tuple", "events", "tasks", "checkpoints", "debug"];
  for (const streamMode of modes) {
    const parts = await all(client.runs.stream(null, "create_agent", { input: said("hi"), streamMode }));
    const event = { messages: "messages/partial", "messages-tuple": "messages" }[streamMode] ?? streamMode;
    assert(parts.some((part) => part.event === event), streamMode);
  }
});

test("the store", async () => {
  const { store } = client;
  await store.putItem(["notes", "bo"], "tea", { likes: true });
  assert.deepEqual((await store.getItem(["notes", "bo"], "tea")).value, { likes: true });
  assert.equal((await store.searchItems(["notes"], { filter: { likes: true } })).items[0].key, "tea");
  assert.deepEqual((await store.listNamespaces()).namespaces, [["notes", "bo"]]);
  await store.deleteItem(["notes", "bo"], "tea");
  assert.deepEqual((await store.searchItems(["notes"])).items, []);
});
