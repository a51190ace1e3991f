import { create, toString } from '@atcute/cid'
import { createCipheriv } from 'node:crypto'
import { rev } from './cars.js'

export const POST = 'app.bsky.feed.post'

/** Bytes that start as a JPEG does and repeat nowhere, with their CID by another implementation. */
export async function picture(seed, size = 2000) {
  const key = Buffer.alloc(16)
  key.writeUInt32BE(seed)
  const bytes = createCipheriv('aes-128-ctr', key, key).update(Buffer.alloc(size))
  bytes.set([0xff, 0xd8, 0xff, 0xe0])
  const cid = toString(await create(0x55, bytes))
  return { bytes, cid, ref: { $type: 'blob', ref: { $link: cid }, mimeType: 'image/jpeg', size } }
}

export const pictures = (count, size) =>
  Promise.all(Array.from({ length: count }, (_, n) => picture(n, size)))

export const postKey = (number) => `${POST}/${rev(number)}`

export const postWith = (...refs) => ({
  $type: POST,
  text: 'Look',
  createdAt: '2024-01-31T09:00:00.000Z',
  embed: { $type: 'app.bsky.embed.images', images: refs.map((image) => ({ alt: '', image })) },
})

/** One post for each picture. */
export const postsWith = (pictures) =>
  Object.fromEntries(pictures.map(({ ref }, number) => [postKey(number), postWith(ref)]))
