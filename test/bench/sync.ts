import { readFileSync } from 'node:fs'
import { findBlock, getBlock } from '../../src/atproto/car/blocks.js'
import { readCar } from '../../src/atproto/car/reader.js'
import { readCommit } from '../../src/atproto/commit.js'
import { cidOf } from '../../src/index.js'
import { DID, pack } from '../support/cars.js'
import { hostAccount, sendJson } from '../support/http.js'
import * as inputs from './inputs.js'
import { cli, compare, COMPARISON, copyStore, file, KEY_FILE, OUTPUT, run, table, time } from './measure.js'

/** A store, the same with ten edits spread over its keys, and what a server says before and after them. */
async function tenChanges(count) {
  const before = await inputs.store(count)
  const edited = file(`edited-${count}.db`)
  copyStore(before, edited)
  await run(cli('list', 'app.bsky.feed.like', '--fields', 'createdAt', '--db', before))
  const rkeys = readFileSync(OUTPUT, 'utf8')
    .trim()
    .split('\n')
    .map((row) => row.split('\t')[1])
  const patch = JSON.stringify({ subject: { cid: cidOf(Buffer.alloc(0)) } })
  for (let n = 0; n < 10; n++) {
    const like = ['app.bsky.feed.like', rkeys[Math.floor((rkeys.length * (n + 0.5)) / 10)]]
    await run(cli(...(n % 2 ? ['delete', ...like] : ['patch', ...like, patch]), '--db', edited))
  }
  await run(cli('export', file('after.car'), '--force', '--signing-key', KEY_FILE, '--db', edited))

  const [older, newer] = [await inputs.car(count), file('after.car')].map((path) =>
    readCar(readFileSync(path)),
  )
  const fresh = []
  for (let number = 0; number < newer.blocks.size; number++) {
    const block = newer.blocks.load(number)
    if (findBlock(older.blocks, block.cid) < 0) fresh.push(block.content())
  }
  const commits = [older, newer].map(({ blocks, root }) => readCommit(Buffer.from(getBlock(blocks, root))))
  return {
    before,
    edited,
    commits: commits.map(({ cid, rev }) => ({ cid, rev })),
    since: pack(commits[1].bytes, fresh),
  }
}

/** Against a stand-in that answers at once, so that the time is ours alone. */
async function timeSyncs(count) {
  const { before, edited, commits, since } = await tenChanges(count)
  let latest
  const server = await hostAccount(DID, (method, _, response) => {
    if (method === 'sync.getRepo') return response.end(since)
    if (method === 'repo.applyWrites') latest = commits[1]
    sendJson(response, { ...latest, commit: latest })
  })
  const db = file('sync.db')
  const from = (store, commit) => ({
    before() {
      copyStore(store, db)
      latest = commit
    },
  })
  const pull = await time(cli('pull', '--plc', server.url, '--db', db), from(before, commits[1]))
  const push = await time(cli('push', '--yes', '--plc', server.url, '--db', db), from(edited, commits[0]))
  server.close()
  return { pull, push }
}

export const sync = table('Ten changes among 1,000,000 records', COMPARISON, {
  async changes() {
    const [small, large] = [await timeSyncs(1000), await timeSyncs(1_000_000)]
    for (const job of ['pull', 'push']) {
      compare(`\`${job}\``, large[job], 'the same among 1,000', small[job])
    }
  },
})
