import { appendFileSync, createReadStream, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { openKv, putBlob, RepoBase } from '../../src/index.js'
import { digestBytes } from '../../src/repo/blobs/content.js'
import { picture, pictures, postsWith } from '../support/blobs.js'
import { carOf, DID, NOTE, rev } from '../support/cars.js'
import { hostAccount, sendJson } from '../support/http.js'
import * as inputs from './inputs.js'
import {
  cli,
  compare,
  COMPARISON,
  copyStore,
  file,
  OUTPUT,
  peer,
  removeStore,
  run,
  table,
  timeBoth,
  weigh,
} from './measure.js'

const serversOf = ({ url }) => ['--plc', url, '--pds', url]

async function fetching() {
  const images = await pictures(300, 200_000)
  const car = await carOf(postsWith(images))
  const server = await hostAccount(DID, async (method, request, response) => {
    if (method === 'sync.getRepo') return response.end(car)
    await sleep(50)
    response.end(images.find(({ cid }) => request.url.includes(cid))?.bytes)
  })
  const urls = images.map(({ cid }) => `${server.url}/xrpc/com.atproto.sync.getBlob?did=${DID}&cid=${cid}`)
  writeFileSync(file('urls'), urls.join('\n'))
  const db = file('fetched.db')
  const [ours, theirs] = await timeBoth(
    cli('pull', DID, '--blobs', ...serversOf(server), '--db', db),
    peer('fetch-blobs', file('urls'), file('fetched')),
    { runs: 1, before: () => removeStore(db) },
  )
  compare('`pull --blobs`, 300 of 200 kB with 50 ms of delay each', ours, 'one at a time', theirs)
  server.close()
}

async function large() {
  const path = file('large')
  for (let part = 0; part < 100; part++) appendFileSync(path, (await picture(part, 1e7)).bytes)
  const { cid, size } = await digestBytes(createReadStream(path))
  const record = { $type: NOTE, video: { $type: 'blob', ref: { $link: cid }, mimeType: 'image/jpeg', size } }
  let car = await carOf({})
  const server = await hostAccount(DID, async (method, request, response) => {
    if (method === 'sync.getRepo') return response.end(car)
    if (method === 'sync.getBlob') return createReadStream(path).pipe(response)
    const received = await digestBytes(request)
    if (method === 'repo.applyWrites') car = await carOf({ [`${NOTE}/video`]: record }, { revision: 2 })
    const blob = { ref: { $link: received.cid } }
    sendJson(response, { accessJwt: 'a', refreshJwt: 'r', blob, commit: { cid: 'next', rev: rev(2) } })
  })
  const db = file('large.db')
  async function row(job, ...args) {
    weigh(`\`${job}\` of 1 GB`, await run(cli(...args, '--db', db)))
  }

  await run(cli('pull', DID, ...serversOf(server), '--db', db))
  await row('blob put', 'blob', 'put', path)
  await row('blob get', 'blob', 'get', cid)
  if ((await digestBytes(createReadStream(OUTPUT))).cid !== cid) throw new Error('other bytes came out')
  await run(cli('put', NOTE, 'video', JSON.stringify(record), '--db', db))
  await row('push', 'push', '--yes', ...serversOf(server))
  removeStore(db)
  await row('pull --blobs', 'pull', DID, '--blobs', ...serversOf(server))
  removeStore(db)
  rmSync(path)
  server.close()
}

async function beside() {
  const [bare, stocked] = [file('bare.db'), file('stocked.db')]
  await run(cli('import', await inputs.car(200_000), '--db', bare))
  copyStore(bare, stocked)
  const kv = await openKv(stocked)
  for (let seed = 0; seed < 1000; seed++) await putBlob(new RepoBase(kv), (await picture(seed, 2e6)).bytes)
  await kv.close()

  await run(cli('list', '--limit', '1', '--db', bare))
  const [collection, rkey] = readFileSync(OUTPUT, 'utf8').split('\t')
  const commands = [
    [21, 'get', collection, rkey],
    [21, 'put', NOTE, 'a', '{}'],
    [21, 'delete', NOTE, 'b'],
    [21, 'status'],
    [11, 'list'],
    [11, 'info'],
  ]
  for (const [runs, ...args] of commands) {
    const [ours, theirs] = await timeBoth(cli(...args, '--db', stocked), cli(...args, '--db', bare), { runs })
    compare(`\`${args[0]}\` beside 2 GB of blobs`, ours, 'without them', theirs)
  }
  removeStore(stocked)
}

export const blobs = table('Blobs', COMPARISON, { fetching, large, beside })
