# Things that customers say and that film reviews do not, for the packaged sentiment model.
# A language model wrote them, so they are model-labelled. Each entry holds several, with | between them.
# {it} stands for one of the things.

things: >-
  product | item | device | unit | phone | laptop | tablet | camera | speaker | headphones | charger | cable | battery |
  screen | keyboard | mouse | printer | router | case | cover | adapter | remote | watch | bag | jacket | shirt | chair |
  desk | lamp | mattress | blender | kettle | vacuum | toy | book | game | app | software | update | website | service |
  subscription | package | order | room | car | bike | tool | microphone | monitor | model

very negative:
  - Do not buy this {it} | Don't waste your money | Save your money | A complete waste of money | What a waste of time
  - Stay away from this {it} | Avoid this seller | Avoid at all costs | Buyer beware | Never again | This is a scam
  - The {it} stopped working after a week | The {it} died on the second day | The {it} broke the first time I used it
  - The {it} was dead on arrival | The {it} came smashed | My {it} fell apart in a month | The {it} never worked
  - I want my money back | I demand a full refund | I am still waiting for my refund | They refused to refund me
  - This {it} is junk | This {it} is garbage | A piece of trash | This {it} is useless | This {it} is a rip-off
  - The worst {it} I have ever owned | I will never order from them again | I threw the {it} away | It went in the bin
  - The {it} is defective | They sent me a faulty {it} | The {it} does not work at all | The {it} won't even turn on
  - I regret buying this {it} | Buying this {it} was a huge mistake | I would give zero stars if I could | One star
  - Customer support was rude and no help | I was charged twice and nobody answers | I hate this {it} | This {it} sucks
  - Extremely disappointed with this {it} | Totally unacceptable | The {it} is unusable | It couldn't be worse
  - 😡 | 🤬 | 😠 | 🤮 | 🤢 | 💩 | 👿 | 🖕 | 😤 | 😡😡😡

negative:
  - I would not recommend this {it} | I wouldn't order it a second time | I won't be buying another | Not recommended
  - Not worth the money | The {it} is not worth the price | The {it} is overpriced | Too expensive for what you get
  - I returned the {it} | I had to send the {it} back | I am returning it | I asked for a replacement | Cancel my order
  - The {it} does not fit | The {it} didn't work for me | The {it} doesn't do what it says | Not as described
  - The {it} feels cheap | The {it} is flimsy | Poor build quality | The {it} is badly made | The plastic cracked
  - The {it} arrived damaged | The {it} arrived late | The {it} never arrived | Parts were missing | I got the wrong {it}
  - The {it} is too slow | The {it} keeps crashing | The {it} freezes all the time | The {it} keeps disconnecting
  - The battery drains quickly | The battery doesn't last | The {it} overheats | The {it} no longer charges
  - The sound is muffled | The volume is too low | The picture is blurry | The signal keeps dropping | It leaks
  - The {it} is hard to use | The {it} is difficult to set up | The instructions are confusing | It is uncomfortable
  - The {it} is too small | The {it} is too heavy | The {it} is too noisy | The {it} scratches easily | It smells odd
  - I expected more from this {it} | The {it} let me down | I am not impressed | I am not happy with this {it}
  - I have had nothing but problems with the {it} | The {it} is unreliable | The {it} only lasted two months
  - My old {it} was better | Look elsewhere | Get something else | The {it} could be a lot better | Two stars
  - Not good | Not great | Not very useful | Not good at all | Not what I hoped for | I don't like this {it} | Meh
  - I wish I had read the reviews first | I can't get the {it} to work | The {it} failed | The {it} is a pain
  - 👎 | 😞 | 😢 | 😭 | 😒 | 🙄 | 😕 | 😟 | 😔 | ☹️ | 🙁 | 😩 | 😫 | 😣 | 😖 | 💔 | 🤦 | 😑 | 😰 | ❌ | :( | :-(

neutral:
  - I ordered the {it} on Monday | The {it} arrived yesterday | The {it} comes in a box | The {it} is black
  - I use the {it} at work | I bought the {it} for my brother | This is my second {it} | I have not tried the {it} yet
  - Where can I find the manual | Is this {it} available in blue | How do I reset the {it} | What size is the {it}
  - The {it} is average | It is okay, I guess | Neither good nor bad | The {it} is so-so | Three stars | We will see
  - The meeting is at ten | The store opens at nine | Please call me tomorrow | I will be there in an hour
  - 😐 | 🤔 | 😶 | 🤷 | 👀 | 📦 | 📞 | 🚗 | 🏠 | 📅

positive:
  - The {it} works fine | The {it} works well | The {it} works as advertised | The {it} does the job | It just works
  - No complaints | No problems so far | I have had no issues with this {it} | So far so good | Nothing to complain about
  - The {it} is easy to use | The {it} was simple to set up | The {it} fits well | The {it} is comfortable
  - Good value for the money | Worth the price | The {it} was a good buy | A bargain | The price is right
  - The {it} feels solid | The {it} is sturdy | The {it} is well made | The {it} is light and compact | It is quiet
  - Fast delivery | The {it} arrived early | The {it} came quickly and well packed | Exactly as described
  - The battery lasts all day | The {it} charges quickly | The sound is clear | The picture is sharp | The signal is strong
  - I would order this {it} again | I will buy another | I will be back | I am glad I got this {it} | I am satisfied
  - The {it} is reliable | The {it} still works after three years | The {it} has never let me down | It is handy
  - The {it} is better than I expected | The {it} is better than my old one | Just what I needed | Four stars
  - Not bad | Not bad for the price | The {it} is not bad | Not too bad | Not half bad | Really not bad | Can't complain
  - The {it} did not disappoint | I was not disappointed | I don't regret it at all | You can't go wrong with this {it}
  - Support solved my problem quickly | They replaced the {it} right away | The staff were helpful | That fixed it
  - 👍 | 🙂 | 😊 | 😀 | 😃 | 😄 | 😁 | 👌 | 👏 | 😎 | ☺️ | 😋 | 🙏 | ✅ | 💪 | 🤗 | ✨ | :) | :-)

very positive:
  - I love this {it} | The best {it} I have ever owned | Highly recommended | I would recommend this {it} to anyone
  - The {it} works perfectly | The {it} works like a charm | The {it} is flawless | The {it} fits perfectly
  - Worth every penny | The best purchase I have made this year | An absolute steal | A must-have | Five stars
  - The {it} exceeded my expectations | I couldn't be happier | It couldn't be better | I can't praise it enough
  - Excellent quality | Outstanding customer service | This {it} is awesome | This {it} rocks | A lifesaver
  - I am thrilled with this {it} | I can't live without this {it} | I will definitely buy from them again
  - 😍 | 🥰 | ❤️ | 💕 | 💖 | 🤩 | 🎉 | 🥳 | 💯 | 🔥 | 🙌 | 😻 | 💙 | 😍😍😍
