import { readFileSync } from 'node:fs'
import { json } from 'node:stream/consumers'
import { DID, rev } from '../support/cars.js'
import { hostAccount, sendJson } from '../support/http.js'
import * as inputs from './inputs.js'
import {
  cli,
  compare,
  COMPARISON,
  file,
  peer,
  printHeading,
  printRow,
  removeStore,
  run,
  time,
} from './measure.js'

/** Against a stand-in that only counts, since the reference PDS would take the larger part of every time. */
export async function pds() {
  const path = await inputs.car(200_000)
  const car = readFileSync(path)
  const batches = []
  const server = await hostAccount(DID, async (method, request, response) => {
    if (method === 'sync.getRepo') return response.end(car)
    if (method === 'repo.applyWrites') batches.push((await json(request)).writes.length)
    if (method === 'sync.getLatestCommit') return sendJson(response, {}, 501)
    sendJson(response, {
      accessJwt: 'a',
      refreshJwt: 'r',
      commit: { cid: `commit ${batches.length}`, rev: rev(1 + batches.length) },
    })
  })
  const db = file('pds.db')
  const before = () => removeStore(db)

  printHeading('A PDS on loopback, 200,000 records', ...COMPARISON)
  const download = await time(
    peer('download', `${server.url}/xrpc/com.atproto.sync.getRepo`, file('download.car')),
  )
  const imported = await time(cli('import', path, '--db', db), { before })
  const pulled = await time(cli('pull', DID, '--plc', server.url, '--pds', server.url, '--db', db), {
    before,
  })
  compare('`pull`', pulled, `a download, then \`import\` (${Math.round(imported.megabytes)} MB)`, {
    seconds: download.seconds + imported.seconds,
  })

  await run(cli('delete', 'app.bsky.feed.like', '--until', '2023-02-01', '--yes', '--db', db))
  await run(cli('push', '--yes', '--plc', server.url, '--pds', server.url, '--db', db))
  const writes = batches.reduce((sum, size) => sum + size)
  const fewest = Math.ceil(writes / 200)
  printRow(
    `\`push\` of ${writes} deletes`,
    `${batches.length} batches`,
    '',
    '200 writes a batch',
    `${fewest} batches`,
    '',
  )
  server.close()
}
