/** How many of `length` sorted items come before some point: a binary search. */
export function countBefore(length: number, isBefore: (index: number) => boolean): number {
  let low = 0
  for (let high = length; low < high;) {
    const middle = (low + high) >>> 1
    if (isBefore(middle)) low = middle + 1
    else high = middle
  }
  return low
}
