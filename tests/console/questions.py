"""Model-written and model-labelled: a pinned question, its paraphrases, and its near neighbours.

The paraphrases before `|` need only words; those after it need an embedder.
"""

ROWS = [
    (
        "How do I cancel my order?",
        "how do i cancel my order; How can I cancel an order?; I want to cancel my order; "
        "Hi, what's the way to cancel my order please?; Is it possible to cancel my order? | "
        "How do I cancel an order I placed?; How can I call off my order?; "
        "I'd like to have my order cancelled",
        "How do I cancel my account?; How do I cancel my subscription?; How do I change my order?; "
        "How do I track my order?; Why can't I cancel my order?; Did you cancel my order?; "
        "Cancel order 1042; Is my order cancelled?; Don't cancel my order; "
        "How do I cancel my order confirmation emails?; What happens if I cancel my order?; "
        "How do I cancel part of my order?; How do I cancel?; Who cancelled my order?; "
        "How do I cancel my return?; How do I return my order?",
    ),
    (
        "Do you ship to Canada?",
        "Can you deliver to Canada?; do you ship to canada | Is shipping to Canada available?; "
        "Do you offer shipping to Canada?; Can you send orders to Canada?",
        "Do you ship to Mexico?; do you ship to australia; Do you ship from Canada?; "
        "How much is shipping to Canada?; How long does shipping to Canada take?; "
        "When do you ship to Canada?; Do you ship batteries to Canada?; Do you ship?; "
        "Do you ship to Canada for free?",
    ),
    (
        "Are you open on Saturday?",
        "Are you open Saturdays? | Is the shop open on Saturday?",
        "Are you open on Sunday?; Are you closed on Saturday?; Are you open on holidays?",
    ),
    (
        "How do I upgrade my plan?",
        "How to upgrade my plan; I need to upgrade my plan | How can I upgrade my current plan?",
        "How do I downgrade my plan?; How do I upgrade my phone?; How do I pause my plan?; "
        "How do I renew my plan?",
    ),
    (
        "How much does the team plan cost?",
        "What is the price of the team plan?; How much is the team plan? | "
        "What do you charge for the team plan?",
        "How much does the solo plan cost?; How much does the business plan cost?; "
        "What is the team plan?; How much does the team plan cost for 50 people?",
    ),
    (
        "Can I return an item after 30 days?",
        "Is it possible to return items after 30 days? | Can I return a product after 30 days?",
        "Can I return an item after 60 days?; Can I return an item within 30 days?; "
        "Can I exchange an item after 30 days?; Can I return an item after 30 weeks?",
    ),
    (
        "How do I convert PDF to Word?",
        "How can I convert a PDF into Word? | How do I turn a PDF into Word?",
        "How do I convert Word to PDF?; how do i convert pdf to excel",
    ),
    (
        "How do I enable two-factor authentication?",
        "How to enable two factor authentication | How do I activate two-factor authentication?",
        "How do I disable two-factor authentication?; "
        "How do I turn off two-factor authentication?; "
        "How do I reset two-factor authentication?; What is two-factor authentication?; "
        "How do I bypass two-factor authentication?",
    ),
    (
        "How do I reset my password?",
        "I need to reset my password | I forgot my password, how do I reset it?; "
        "How can I recover my password?",
        "How do I reset my router?; How do I reset my username?; How do I reset my PIN?; "
        "How do I reset my wifi password?; I can't reset my password",
    ),
    (
        "Do you offer a student discount?",
        "Do you offer discounts for students? | Is there a discount for students?; "
        "Do students get a discount?; Are student discounts available?",
        "Do you offer a teacher discount?; Do you offer a senior discount?; "
        "Do you offer a military discount?; Do you offer a student loan?; Do you offer a discount?",
    ),
    (
        "Can I bring my dog to the hotel?",
        "Am I allowed to bring a dog to the hotel? | Can I take my dog to the hotel?; "
        "Are dogs allowed in the hotel?",
        "Can I bring my cat to the hotel?; Can I bring my dog to the restaurant?; "
        "Can I leave my dog at the hotel?",
    ),
    (
        "Does the warranty on a refurbished laptop bought online cover a cracked screen?",
        "Will the warranty cover a cracked screen on a refurbished laptop bought online? |",
        "Does the warranty on a refurbished laptop bought online cover a cracked hinge?; "
        "Does the warranty on a refurbished tablet bought online cover a cracked screen?; "
        "Does the warranty on a refurbished laptop bought abroad cover a cracked screen?",
    ),
    (
        "Does the app work on android?",
        "Will the app work on Android? | Does the app run on android?",
        "Does the app work on iphone?; Does the app work on windows?; Does the app work offline?",
    ),
    (
        "Is the cake safe for people with a nut allergy?",
        "Is this cake safe for people with nut allergies? | "
        "Can people with a nut allergy safely eat the cake?",
        "Is the cake safe for people with an egg allergy?; "
        "Is the bread safe for people with a nut allergy?; "
        "Is the cake safe for people with a peanut allergy?",
    ),
    (
        "How do I change my email address?",
        "How can I update my email address?; Can I edit my email?; change email |",
        "How do I change my shipping address?; How do I verify my email address?; "
        "How do I change my email password?; How can I update my email preferences?",
    ),
    (
        "Do you ship internationally?",
        "Do you offer international shipping?; Can you deliver overseas?; "
        "Do you ship to other countries? |",
        "Do you ship domestically?; Is international shipping free?; "
        "Do you accept international returns?",
    ),
    (
        "How do I contact customer support?",
        "How do I talk to customer service?; What is the best way to reach your support team? |",
        "How do I contact sales?; How do I join the customer support team?; "
        "What are the customer support hours?",
    ),
    (
        "你们支持哪些付款方式？",
        "有哪些支付方式; 都支持什么付款方式啊 |",
        "你们支持哪些配送方式？; 你们不支持哪些付款方式; 怎么改付款方式; 支持哪些退款方式",
    ),
    (
        "怎么取消订单？",
        "如何取消订单; 请问我的订单怎么取消？; 我想取消订单; "
        "可以撤销订单吗？; 能不能取消一下订单 |",
        "怎么取消账户？; 怎么修改订单？; 为什么不能取消订单？; "
        "订单取消了吗？; 取消订单1042; 不要取消订单",
    ),
    (
        "退款多久到账？",
        "退款要多长时间才能到账？; 请问退钱几天到账 |",
        "提现多久到账？; 退款没到账; 退款到账了吗",
    ),
    (
        "团队版多少钱？",
        "团队版的价格是多少？; 请问团队版怎么收费 |",
        "个人版多少钱？; 团队版多少人？; 什么是团队版",
    ),
    (
        "可以从北京寄到上海吗？",
        "能从北京寄到上海吗 |",
        "可以从上海寄到北京吗？; 可以从北京寄到广州吗？",
    ),
]


def split(text):
    return [each.strip() for each in text.split(";") if each.strip()]


BY_WORDS = [(pin, q) for pin, same, _ in ROWS for q in split(same.partition("|")[0])]
BY_MEANING = [(pin, q) for pin, same, _ in ROWS for q in split(same.partition("|")[2])]
NEIGHBOURS = [(pin, q) for pin, _, others in ROWS for q in split(others)]
