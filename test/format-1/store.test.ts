// store.db was written by release 1.0.0, on the first day of 2025 by its clock. It never changes.
import { copyFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { carOf, DID, note, notes, rev, signer } from '../support/cars.js'
import { sandbox } from '../support/sandbox.js'

test('a store of format 1 opens whole: records, facts, history, gaps and plain entries', async () => {
  const box = sandbox()
  copyFileSync(new URL('store.db', import.meta.url), box.db)

  expect(await box.json('info')).toMatchObject({ did: DID, rev: rev(2), records: 4, tombstones: 2 })
  expect(await box.json('list')).toMatchObject([
    { rkey: 'n0', record: note('edited') },
    { rkey: 'n2', record: note('note 2') },
    { rkey: 'odd', raw: 'omFiAWFhAQ' },
    { rkey: 'scratch', expiresAt: '2025-01-01T01:00:00.000Z' },
  ])
  expect(await box.json('status')).toMatchObject([
    { action: 'update', rkey: 'n0' },
    { action: 'delete', rkey: 'n1' },
  ])
  expect(await box.json('kv', 'get', 'bytes', '-n', 'cache', '--tenant', 'acme')).toMatchObject({
    value: 'AP8=',
    contentType: 'a/b',
    metadata: { by: 'acme' },
  })
  expect(await box.json('info', '-n', 'salvaged')).toMatchObject({ records: 2, gaps: 1 })

  for (let times = 0; times < 4; times++) await box.ok('undo', '--yes')
  expect(await box.json('diff', box.write('first.car', await carOf(notes(4))))).toEqual([])
  expect(await box.json('verify', '--key', signer.didKey)).toMatchObject({ signature: 'valid', rev: rev(1) })
})
