import { expect, test } from 'vitest'
import { formatTid } from '../../src/atproto/tid.js'
import { cidOf, queryRecords } from '../../src/index.js'
import { collect, manualClock, memoryRepo } from '../support/sandbox.js'

const LINK = cidOf(Buffer.from('x'))
const TID = formatTid(Date.UTC(2024, 5, 1) * 1000, 0)
const RECORDS = {
  a: {
    n: 9,
    text: 'Hello, world',
    langs: ['en', 'ja'],
    createdAt: '2024-01-01T08:00:00+09:00',
    ok: true,
    ref: { $link: LINK },
  },
  b: {
    n: 10,
    text: '',
    langs: ['en'],
    createdAt: '2024-01-01T00:00:00.000Z',
    ok: null,
    tags: [{ name: 'x' }, { name: 'y' }],
  },
  c: { n: '10', text: 'a=b', langs: [], createdAt: '2024-12-31T23:00:00.000500Z' },
  d: { hello: 1 },
  [TID]: { createdAt: 'not a date' },
}

async function matching(query) {
  const repo = await memoryRepo({ clock: manualClock() })
  for (const [rkey, record] of Object.entries(RECORDS)) await repo.putRecord('c', rkey, record)
  const found = await repo.read((view) => collect(queryRecords(view, query)))
  return found.map(({ key }) => key.slice(2).replace(TID, 't')).join('')
}

test.for([
  ['n>9', 'b'],
  ['n <= 9', 'a'],
  ['n=10', 'bc'],
  ['n="10"', 'c'],
  ['n=1e1', 'b'],
  ['n!=10', 'a'],
  ['n', 'abc'],
  ['langs=ja', 'a'],
  ['langs!=ja', 'bc'],
  ['langs.0=en', 'ab'],
  ['langs', 'abc'],
  ['tags.name=y', 'b'],
  ['tags.0.name=y', ''],
  ['text~world', 'a'],
  ['text=""', 'b'],
  ['text=a=b', 'c'],
  ["text='Hello, world'", 'a'],
  ['text>a', 'c'],
  ['ok=true', 'a'],
  ['ok=null', 'b'],
  ['ok="true"', ''],
  [`ref=${LINK}`, 'a'],
  [`ref.$link=${LINK}`, 'a'],
  ['createdAt<2024-01-01', 'a'],
  ['createdAt=2023-12-31T23:00:00Z', 'a'],
  ['createdAt>=2024', 'bc'],
  ['createdAt>2024-12-31 23:00Z', 'c'],
  ['typo!=x', ''],
  ['constructor', ''],
  ['n>abc', ''],
])('--where %s', async ([where, expected]) => {
  expect(await matching({ where: [where] })).toBe(expected)
})

test.for([
  [{ where: ['langs=en', 'n>9'] }, 'b'],
  [{ grep: 'ello' }, 'a'],
  [{ grep: ['en', 'y'] }, 'b'],
  [{ until: '2024-01-01' }, 'a'],
  [{ since: '2024/1/1', until: '2024-12-31' }, 'tb'],
  [{ since: '2024-01-01t08:30+09:00' }, 'tbc'],
  [{ since: '2H' }, 'c'],
  [{ collection: 'c', after: 'c', reverse: true, limit: 1, where: ['n<10'] }, 'a'],
])('%j', async ([query, expected]) => {
  expect(await matching(query)).toBe(expected)
})

test.for([
  ...[
    '',
    ' ',
    '=x',
    'n=',
    'n==1',
    'n=>1',
    'n<>1',
    'n 1',
    'n:1',
    '!n',
    'a..b',
    'text~""',
    'text="open',
    'n!=1 and ok=true',
    'createdAt>yesterday',
    'day<2024-02-30',
  ].map((where) => ({ where: [where] })),
  { grep: '' },
  { since: '' },
  { until: '01/02/2024' },
  { until: '2024-13-01' },
  { until: '30' },
  { until: '1M' },
  { since: '2025', until: '2024' },
])('%j is an error', async (query) => {
  await expect(matching(query)).rejects.toMatchObject({ code: 'usage' })
})
