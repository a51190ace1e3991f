import { writeFileSync } from 'node:fs'
import { cidOf } from '../../src/atproto/cid.js'
import { encodeRecord } from '../../src/atproto/value/encode.js'
import { layerOf } from '../../src/atproto/mst/node.js'
import { formatTid } from '../../src/atproto/tid.js'
import { carOf } from '../support/cars.js'
import { seeded } from '../support/random.js'

const WORDS =
  'the a river morning rain garden train library bread window signal paper 雨 電車 図書館 café 🌱 🚲'.split(
    ' ',
  )
const FOREIGN_WORDS = ['雨', '電車', '図書館', 'です。', 'река ', 'نهر ', '🌱', '「朝」', '\n']
const START = Date.UTC(2023, 0, 1)
const SPAN = 2 * 365 * 864e5

/** As on Bluesky: 60% likes, 20% posts, and the rest reposts and follows, made over two years. */
function bluesky(random, tid, createdAt) {
  const did = `did:plc:${random.text(24)}`
  const ref = { uri: `at://${did}/app.bsky.feed.post/3l${random.text(11)}`, cid: `bafyrei${random.text(52)}` }
  const roll = random.below(10)
  if (roll < 7) {
    return [roll < 6 ? 'app.bsky.feed.like' : 'app.bsky.feed.repost', tid, { subject: ref, createdAt }]
  }
  if (roll < 8) return ['app.bsky.graph.follow', tid, { subject: did, createdAt }]
  const text = Array.from({ length: 3 + random.below(25) }, () => random.pick(WORDS)).join(' ')
  const reply = random.chance(0.3) ? { root: ref, parent: ref } : undefined
  return [
    'app.bsky.feed.post',
    tid,
    { text, langs: [random.pick(['en', 'en', 'en', 'ja'])], reply, createdAt },
  ]
}

const SHAPES = {
  bluesky,
  'one collection': (random, tid, createdAt) => [
    'app.bsky.feed.like',
    tid,
    bluesky(random, tid, createdAt)[2],
  ],
  '500 collections': (random, tid, createdAt) => [
    `com.example.c${random.below(500)}`,
    tid,
    bluesky(random, tid, createdAt)[2],
  ],
  'random rkeys': (random, _, createdAt) => bluesky(random, random.text(8 + random.below(40)), createdAt),
  'not ASCII': (random, tid, createdAt) => [
    'app.bsky.feed.post',
    tid,
    { text: Array.from({ length: 40 }, () => random.pick(FOREIGN_WORDS)).join(''), langs: ['ja'], createdAt },
  ],
  // Four keys in five avoid layer 4 and up, and so lie in one subtree, whose top node is very wide.
  lopsided: (random, tid, createdAt) => {
    const [collection, , fields] = bluesky(random, tid, createdAt)
    let rkey = tid
    while (collection < 'app.bsky.graph' && layerOf(`${collection}/${rkey}`) > 3) rkey = tid + random.text(2)
    return [collection, rkey, fields]
  },
  '100 KB records': (random, tid, createdAt) => [
    'app.bsky.feed.like',
    tid,
    { text: random.text(1000).repeat(100), createdAt },
  ],
}

/** `[key, bytes]` pairs, the same on every run. */
export function generate(count, shape = 'bluesky') {
  const random = seeded(count)
  return Array.from({ length: count }, (_, number) => {
    const time = Math.floor(START + (number / count) * SPAN)
    const [collection, rkey, fields] = SHAPES[shape](
      random,
      formatTid(time * 1000, 7),
      new Date(time).toISOString(),
    )
    return [`${collection}/${rkey}`, encodeRecord({ $type: collection, ...fields })]
  })
}

/** Blocks are shuffled, as real exports are not in the order of their tree. */
export async function writeCar(path, records, revision = 1) {
  const car = await carOf(records, { revision, alter: (blocks) => seeded(revision).shuffle(blocks) })
  // Neither the disk nor this process's garbage collector may still be busy when timing starts.
  writeFileSync(path, car, { flush: true })
  globalThis.gc()
  return { path, megabytes: car.length / 1e6 }
}

/** The same records, but for ten that are changed. */
export function tenApart(records) {
  const step = Math.floor(records.length / 10)
  return records.map(([key, bytes], at) => [
    key,
    at % step === 7 ? encodeRecord({ $type: key.split('/')[0], was: cidOf(bytes) }) : bytes,
  ])
}
