import { readFileSync } from 'node:fs'
import { verifyRepoCar } from '@atproto/repo'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { KEY_HEX, signer } from '../support/cars.js'
import { DATA, noData, sandbox } from '../support/sandbox.js'

const car = (name) => join(DATA, `${name}.car`)

describe.skipIf(noData)('exports written by other software', () => {
  test.for([
    [
      'real/bsky-app-older',
      604,
      'bafyreieszegiq3cqk3ncmt3ekuhnvegl5py6rvecazgjqvbcrcgowl6tz4',
      'bsky-app',
      'valid',
    ],
    [
      'real/bsky-app-newer',
      627,
      'bafyreig5opxlcsvwedzhvkurhxfipx6sokisywhaueqv5pzbk4qkchuqmy',
      'bsky-app',
      'valid',
    ],
    [
      'real/indigo-greenground',
      2,
      'bafyreiejqm332nncmkzsmztfkle54ysi7uibkrgbo2ysyhatrzqxdnhxby',
      'indigo-greenground',
      'valid',
    ],
    [
      'real/indigo-paul_staging',
      185,
      'bafyreifz3qfac7wtftti5mkgyvxoolkq7pe3ygfuwhsjubb27t2nmmqjdy',
      'indigo-paul_staging',
      'valid',
    ],
    [
      'real/indigo-fakermaker',
      142,
      'bafyreiegimz5bfzwe6gvwnofrvflozj6o7tgzdavieqv6mkxuda2qoichq',
      'indigo-fakermaker',
      'invalid',
    ],
    ['real/empty', 0, 'bafyreie5737gdxlw5i64vzichcalba3z2v5n6icifvx5xytvske7mr3hpm', 'bsky-app', 'invalid'],
  ])('%s rebuilds its root through every format', async ([name, records, root, account, signature]) => {
    const box = sandbox()
    const { did } = await box.json('info', car(name))
    // Some of these documents hold the right key under another DID.
    const document = { ...JSON.parse(readFileSync(join(DATA, `real/${account}.did.json`), 'utf8')), id: did }
    const file = box.write('did.json', JSON.stringify(document))
    const verdict = JSON.parse((await box.cli('verify', car(name), '--json', '--did-doc', file)).out)
    expect(verdict).toMatchObject({ signature, ok: signature === 'valid' })
    expect((await box.json('import', car(name))).created).toBe(records)
    const sign = ['--signing-key', box.write('key', KEY_HEX), '--did', did, '--force']
    for (const kind of ['car', 'ndjson', 'snapshot', 'statebase', 'dir']) {
      await box.ok('export', box.path(`out.${kind}`), '--as', kind)
      await box.ok('import', box.path(`out.${kind}`), '-n', kind)
      expect(await box.json('export', box.path('signed.car'), '-n', kind, ...sign)).toMatchObject({
        records,
        data: root,
      })
    }
    expect((await verifyRepoCar(box.read('signed.car'), did, signer.didKey)).creates).toHaveLength(records)
  })

  test('a newer export adds its 23 records, and an older one is refused', async () => {
    const box = sandbox()
    await box.ok('import', car('real/bsky-app-older'))
    expect(await box.json('import', car('real/bsky-app-newer'))).toMatchObject({ created: 23, deleted: 0 })
    await box.fails(4, 'import', car('real/bsky-app-older'))
    await box.ok('verify')
  })

  test.for([
    ['plain', 40, 0],
    ['shared-cid', 3, 0],
    ['extra-blocks', 40, 0],
    ['no-prev', 3, 0],
    ['odd-keys', 11, 0],
    ['odd-values', 8, 1],
  ])('%s imports', async ([name, records, status]) => {
    const box = sandbox()
    expect((await box.json('import', car(`cases/${name}`))).created).toBe(records)
    const verdict = await box.cli(
      'verify',
      car(`cases/${name}`),
      '--json',
      '--key',
      'did:key:zQ3shdHxLqdSmtE1dLxC1tepF5sViR7fdvK6j5sXWiLYt1G1Y',
    )
    expect([verdict.status, JSON.parse(verdict.out).signature]).toEqual([status, 'valid'])
    await box.ok('import', '-', '-n', 'copy', { stdin: await box.ok('export', '-') })
    expect(await box.cids('-n', 'copy')).toEqual(await box.cids())
  })

  test.for([
    ['cases/cut-between-blocks', /missing/, 35],
    ['cases/missing-record', /com.example.note\/n07/, 39],
    ['cases/changed-block', /com.example.note\/n07/, 39],
    ['cases/wrong-layer', /layer/, 2],
    ['real/indigo-repo_slice', /--salvage/, 1],
    ['cases/error-page', /RepoNotFound/],
    ['real/not-a-repo', /not a repo/],
  ])('%s is refused', async ([name, message, salvaged]) => {
    const box = sandbox()
    expect(await box.fails(2, 'import', car(name))).toMatch(message)
    expect((await box.cli('verify', car(name))).status).toBe(salvaged ? 1 : 2)
    if (!salvaged) return
    await box.ok('import', car(name), '--salvage')
    expect(await box.json('info')).toMatchObject({ records: salvaged, tombstones: 0 })
  })
})
