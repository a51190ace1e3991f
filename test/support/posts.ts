import { carOf, DID } from './cars.js'
import { sandbox } from './sandbox.js'

export const POST = 'app.bsky.feed.post'
export const LIKE = 'app.bsky.feed.like'
/** Rkeys in the order of their posts' dates. */
export const [A, B, C, D] = ['a', 'b', 'c', 'd'].map((letter) => `3kaaaaaaaaaa${letter}`)

export const uriOf = (rkey, account = DID) => `at://${account}/${POST}/${rkey}`
export const urlOf = (rkey, account = DID) => `https://bsky.app/profile/${account}/post/${rkey}`

const post = (text, year, more = {}) => ({ $type: POST, text, createdAt: `${year}-06-01T00:00:00Z`, ...more })
const card = { uri: 'https://example.com', title: '', description: '' }

export const POSTS = {
  [`${LIKE}/${A}`]: { $type: LIKE, subject: { uri: uriOf(A) } },
  [`${POST}/${A}`]: post('Crème brûlée', 2021, { langs: ['fr'] }),
  [`${POST}/${B}`]: post('A link (1+1)', 2022, {
    embed: { $type: 'app.bsky.embed.external', external: card },
  }),
  [`${POST}/${C}`]: post('CRÈME of the crop', 2023, { langs: ['en'] }),
  [`${POST}/${D}`]: post('Fresh', 2024),
}

/** A sandbox that has imported four posts and a like from `box.car`. */
export async function withPosts(settings = {}) {
  const box = sandbox(settings)
  const car = box.write('posts.car', await carOf(POSTS))
  await box.ok('import', car)
  /** The last letters of the posts that `list` gives. */
  const posts = async (...args) =>
    (await box.json('list', POST, ...args)).map(({ rkey }) => rkey.at(-1)).join('')
  return { ...box, car, posts }
}
